"""For gdb: steps through `subject` by instructions, and prints each frame's line and variables."""

import gdb


def variables(frame):
    block, line = frame.block(), frame.find_sal().line
    while True:
        for symbol in block:
            # A variable has no value to compare until its declaration has run.
            if symbol.is_argument or symbol.is_variable and symbol.line < line:
                yield from scalars(symbol.name, symbol.value(frame))
        if block.function:
            return
        block = block.superblock


def scalars(name, value):
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_STRUCT:
        for field in kind.fields():
            yield from scalars(f"{name}.{field.name}", value[field])
    elif kind.code == gdb.TYPE_CODE_ARRAY:
        for index in range(kind.range()[1] + 1):
            yield from scalars(f"{name}[{index}]", value[index])
    elif kind.code != gdb.TYPE_CODE_PTR:
        text = value.format_string(format="x") if kind.code == gdb.TYPE_CODE_INT else str(value)
        yield f"{name}={'?' if 'optimized out' in text else text}"


def frames():
    frame = gdb.newest_frame()
    while frame and frame.name() != "main":
        # The C library, whose `memcpy` may be called, has no debugging data.
        if frame.function():
            yield frame
        frame = frame.older()


def may_be_skipped():
    """Whether the next instruction is `it`, or in its block."""
    frame = gdb.newest_frame()
    text = frame.architecture().disassemble(frame.pc())[0]["asm"]
    return text.startswith("it") or int(frame.read_register("xpsr")) & 0x0600FC00 != 0


gdb.execute("break *subject")
gdb.execute("continue")
gdb.execute("set suppress-cli-notifications on")
while stack := list(frames()):
    shown = (
        f"{one.name()} {one.find_sal().line} {' '.join(variables(one))}" for one in stack[::-1]
    )
    print("step", hex(stack[0].pc()), "if" * may_be_skipped(), "|", " | ".join(shown))
    gdb.execute("stepi", to_string=True)
