/* The kernel and the libraries lie in a range of their own, whose instructions are counted. */
SECTIONS {
  .driver 0x100000 : { *harness*.o(.text .text.*) *driver.o(.text .text.*) }
  .text 0x200000 : { *(.text .text.*) }
  .rodata 0x300000 : { *(.rodata .rodata.*) }
  .data 0x400000 : { *(.data .data.*) *(.bss .bss.*) }
  /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame) }
}
