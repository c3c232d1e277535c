/* Where QEMU's Cortex-M55 board has its memory, for runtime/board.ld. */
__vectors = 0;
__ram = 0x60000000;
__ram_end = 0x60100000;
