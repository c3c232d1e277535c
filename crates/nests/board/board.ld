/* QEMU's mps3-an547. Code and constants lie in the large SRAM, with the code under test apart. */
ENTRY(reset)
SECTIONS {
  . = 0;
  .vectors : { KEEP(*(.vectors)) }
  . = 0x01000000;
  .tested : { tested_start = .; *tested.o(.text*) tested_end = .; }
  .text 0x01080000 : { *(.text*) }
  .rodata : { *(.rodata*) }
  . = 0x20000000;
  .data : { *(.data*) }
  .bss : { *(.bss*) *(COMMON) }
  /DISCARD/ : { *(.ARM.exidx*) }
}
