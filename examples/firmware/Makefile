# `make` builds everything with heliac.
# `make CC=arm-none-eabi-gcc` leaves only the dsp library to it.
CC = heliac-cc
CFLAGS = -mcpu=cortex-m55 -mfloat-abi=hard -fshort-enums -O3 -Idsp -MMD
RUNTIME = ../../runtime
OBJECTS = out/main.o out/startup.o out/fir.o
VPATH = app dsp $(RUNTIME)

out/firmware.elf: $(OBJECTS)
	$(CC) $(CFLAGS) -nostartfiles -Wl,--gc-sections -T app/memory.ld -T $(RUNTIME)/board.ld $^ -o $@

out/fir.o: override CC = heliac-cc

out/%.o: %.c
	@mkdir -p out
	$(CC) $(CFLAGS) -c $< -o $@

-include $(OBJECTS:.o=.d)
