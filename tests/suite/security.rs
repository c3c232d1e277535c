//! TrustZone and branch protection.

use crate::kit::{
    Board, Compiler, Program, assembly, assert_runs_like_reference, command, finish, function_body,
    output_of, project, refusal, scratch, text,
};

/// What the secure image prints, with a non-secure one beside it that is linked to its import
/// library.
fn run_both_images(board: Board, flags: &str) -> String {
    let (base, controller, other_base) = match board.machine {
        "mps2-an505" => (0x1000_0000, 0x5800_7000, 0x0020_0000),
        _ => (0, 0x5700_0000, 0x0110_0000),
    };
    let folder = scratch();
    let build = |name: &str, flags: &str, script: String, more: &str| {
        let object = folder.path().join(format!("{name}.o"));
        let source = project(&format!("tests/suite/programs/{name}.c"));
        Compiler::Heliac.compile(board, flags, &source, &object);
        std::fs::write(folder.path().join("image.ld"), script).unwrap();
        let link =
            format!("heliac cc {} -nostdlib -T image.ld {name}.o {more} -o {name}", board.flags);
        let libraries = ["libc.a", "libgcc.a"].map(|name| board.library(name));
        output_of(command(&link).args(libraries).current_dir(&folder), "");
    };
    let sections = ".text : { KEEP(*(.vectors)) *(.text* .rodata*) } .data : { *(.data* .bss*) }
        /DISCARD/ : { *(.ARM.exidx*) }";
    let script = format!(
        "ENTRY(reset) gateways = {base} + 0x10000; gateways_end = gateways + 0x100;
        stack_top = gateways + 0x10000;
        SECTIONS {{ . = {base}; {sections} .gnu.sgstubs gateways : {{ *(.gnu.sgstubs*) }} }}"
    );
    let secure = format!("{flags} -mcmse -DMPC={controller} -DNS_BASE={other_base}");
    build("secure", &secure, script, "-mcmse -Wl,--cmse-implib,--out-implib=import.o");
    let script = format!("SECTIONS {{ . = {other_base}; {sections} }}");
    build("non_secure", flags, script, "import.o -Wl,-e,0");
    let line = format!(
        "timeout 60 qemu-system-arm -M {} -display none -monitor none -serial none -nic none \
         -semihosting -kernel secure -device loader,file=non_secure",
        board.machine
    );
    let printed = text(&finish(command(&line).current_dir(&folder), b"").stderr);
    let lines = printed.lines().filter(|line| !line.starts_with("qemu-system-arm: warning"));
    lines.collect::<Vec<_>>().join(", ")
}

#[test]
fn no_secret_reaches_non_secure_code() {
    let expected = "nothing, sum, wide, float, double, padded, half, helper, control leaks, call, \
                    ints, floats, result, addresses";
    let soft = |flags| Board { flags, gcc_flags: flags, ..Board::M33 };
    let builds = [
        (Board::M55, "-O0"),
        (Board::M55, "-O2 -g"),
        (Board::M55_SOFTFP, "-Os"),
        (Board::M85, "-O2 -mbranch-protection=standard"),
        (Board::M33, "-O0"),
        (Board::M33, "-O2 -fno-omit-frame-pointer"),
        (soft("-mcpu=cortex-m33 -mfloat-abi=softfp"), "-Os"),
        (soft("-mcpu=cortex-m33+nofp -mfloat-abi=soft"), "-O2"),
    ];
    for (board, flags) in builds {
        assert_eq!(run_both_images(board, flags), expected, "{} {flags}", board.flags);
    }
}

/// The assembly that clang makes of C source.
fn clangs(source: &str, flags: &str) -> String {
    let line = format!("clang-22 --target=arm-none-eabi -mfloat-abi=hard {flags} -S -xc - -o -");
    let code = output_of(&mut command(&line), source);
    code.lines().map(|line| format!("{}\n", line.split(" @").next().unwrap().trim_end())).collect()
}

#[test]
fn vlldm_gets_its_fix_where_clang_applies_it() {
    let source = "int f(void __attribute__((cmse_nonsecure_call)) (*g)(void)) { g(); return 1; }";
    let is_fixed = |code: String| {
        let body = function_body(&code, "f");
        let find = |word: &str| body.iter().position(|line| line.starts_with(word)).unwrap();
        find("vlldm") > find("blxns") + 1
    };
    let mut outcomes = Vec::new();
    for core in ["cortex-m33", "cortex-m55", "cortex-m85", "cortex-m52"] {
        for switch in ["", "-mno-fix-cmse-cve-2021-35465", "-mfix-cmse-cve-2021-35465"] {
            let flags = format!("-O2 -mcmse -mcpu={core} {switch}");
            outcomes.push(is_fixed(assembly(source, &flags)));
            assert_eq!(outcomes.last(), Some(&is_fixed(clangs(source, &flags))), "{flags}");
        }
    }
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

/// CVE-2024-7883
#[test]
fn a_call_that_gives_a_float_has_a_context_to_save() {
    let source = "float f(float __attribute__((cmse_nonsecure_call)) (*g)(void)) { return g(); }";
    let body = function_body(&assembly(source, "-O2 -mcmse -mcpu=cortex-m33"), "f");
    let save = body.iter().position(|line| line.starts_with("vlstm")).unwrap();
    assert_eq!(body[save - 1], "vmov.f32 s0, s0");
}

/// The caller is secure too, and takes each result as the whole word that non-secure code would see.
#[test]
fn the_rest_of_a_narrow_result_is_clear() {
    let source = r#"
        #define ENTRY __attribute__((cmse_nonsecure_entry, noinline))
        typedef char pair __attribute__((vector_size(2)));
        volatile unsigned secret = 0x5ec2e701;
        ENTRY struct one { char c; } byte(void) { return (struct one){secret}; }
        ENTRY struct two { short s; } half(void) { return (struct two){secret}; }
        ENTRY pair both(void) { return (pair){secret, 2}; }"#;
    let main = r#"
        int printf(const char *, ...);
        unsigned byte(void), half(void), both(void);
        __attribute__((noinline)) void soil(void) { volatile int junk[32]; for (int i = 0; i < 32; i++) junk[i] = -1; }
        int main(void) { unsigned a = byte(), b = half(); soil(); printf("%x %x %x", a, b, both()); }"#;
    for flags in ["-O0 -mcmse", "-O2 -mcmse"] {
        let code = assembly(source, &format!("{flags} -mcpu=cortex-m33"));
        let code = code.replace("bxns", "bx").replace("__acle_se_", "inner_");
        let program = Program::new(Board::M33).source(Compiler::Clang, "", "s", &code);
        program.c(Compiler::Clang, "-O1", main).assert_prints("1 e701 201", flags);
    }
}

#[test]
fn the_thread_pointer_is_read_with_an_aligned_stack() {
    let body =
        function_body(&assembly("_Thread_local int x; int f(void) { return x; }", "-O2"), "f");
    assert!(body[0].starts_with("push") && body[0].matches(',').count() == 1, "{body:?}");
}

#[test]
fn what_cannot_cross_the_boundary_is_refused() {
    let (entry, call) =
        ("__attribute__((cmse_nonsecure_entry))", "__attribute__((cmse_nonsecure_call))");
    let cases = [
        (
            format!("{entry} int f(int a, int b, int c, int d, int e) {{ return e; }}"),
            "on the stack",
        ),
        (
            format!("{entry} struct S {{ int a[3]; }} f(void) {{ return (struct S){{0}}; }}"),
            "in memory",
        ),
        (format!("{entry} int f(int a, ...) {{ return a; }}"), "variadic"),
        (
            format!("void f(void {call} (*g)(int, long long, int)) {{ g(1, 2, 3); }}"),
            "on the stack",
        ),
    ];
    for (source, cause) in cases {
        let message = refusal("cc -mcmse -xc -S - -o -", &source);
        assert!(message.contains(cause) && message.contains("`f`"), "{message}");
    }
}

pub const PROTECTED: &str = r#"
typedef long long jmp_buf[30];
int setjmp(jmp_buf) __attribute__((returns_twice)), printf(const char *, ...);
void longjmp(jmp_buf, int) __attribute__((noreturn));
#define NOINLINE __attribute__((noinline))
static jmp_buf back;
NOINLINE int leaf(int x) { return x + 1; }
NOINLINE int caller(int x) { return x ? printf("%d ", leaf(x)) * x : 0; }
NOINLINE int onward(int (*f)(int), int x) { printf("> "); return f(x); }
NOINLINE int full(int (*f)(int, int, int, int), int x) { printf("> "); return f(x, 2, 3, 4); }
NOINLINE int variadic(int n, ...) {
  __builtin_va_list rest; __builtin_va_start(rest, n);
  return printf("%d ", __builtin_va_arg(rest, int)) + n;
}
NOINLINE int computed(int k) {
  static void *const volatile places[] = {&&one, &&two};
  goto *places[k & 1];
one: return 3;
two: return k * 7;
}
NOINLINE void leave(void) { longjmp(back, 1); }
NOINLINE int jumped(void) { if (setjmp(back)) return 5; leave(); return 0; }
__attribute__((target("branch-protection=none"))) NOINLINE int bare(int x) { return caller(x) + 1; }
static int sum(int a, int b, int c, int d) { return a + b * c + d; }
int main(void) {
  printf("%d %d ", onward(caller, 4), full(sum, 9));
  printf("%d %d %d %d\n", variadic(1, 2), computed(1), jumped(), bare(2));
}
"#;

#[test]
fn branch_protection_marks_what_clang_marks() {
    let marks = |code: &str, name: &str| {
        let body = function_body(code, name);
        let mnemonics =
            body.iter().map(|line| line.split(' ').next().unwrap().replace("bxaut", "aut"));
        let mut marks: Vec<String> =
            mnemonics.filter(|word| ["pac", "pacbti", "bti", "aut"].contains(&&**word)).collect();
        // Epilogues may be copied or shared.
        marks.dedup_by(|a, b| a == "aut" && b == "aut");
        marks
    };
    let tags = |code: &str| {
        let numbers = code.lines().filter_map(|line| line.strip_prefix("\t.eabi_attribute\t"));
        // clang 22 leaves out the two tags for signing, so those are checked by themselves.
        let is_wanted = |line: &&str| ["52,", "74,"].contains(&&line[..3]);
        let mut tags: Vec<String> =
            numbers.filter(is_wanted).map(|line| line[..5].into()).collect();
        tags.sort();
        tags
    };
    for core in ["cortex-m85", "cortex-m52", "cortex-m55"] {
        for kind in ["standard", "pac-ret", "pac-ret+leaf", "bti"] {
            let flags = format!("-Os -mcpu={core} -mbranch-protection={kind}");
            let (own, theirs) = (assembly(PROTECTED, &flags), clangs(PROTECTED, &flags));
            for name in ["leaf", "onward", "full", "variadic", "computed", "jumped", "bare"] {
                assert_eq!(marks(&own, name), marks(&theirs, name), "{name} with {flags}");
            }
            let leaf = "int f(void) { return 1; }";
            assert_eq!(tags(&assembly(leaf, &flags)), tags(&clangs(leaf, &flags)), "{flags}");
            assert_eq!(assembly(leaf, &flags).contains(".eabi_attribute\t76, 1"), kind != "bti");
            assert!(!own.contains(".eabi_attribute\t74"), "`bare` is not protected");
        }
    }
    // QEMU ignores these instructions, as a core without the extension does.
    assert_runs_like_reference(
        PROTECTED,
        &["-O0 -mbranch-protection=pac-ret+leaf+bti", "-O2 -g -mbranch-protection=standard"],
    );
}

/// With `pac` as a sum of lr and sp, and `aut` as a check of it, QEMU can test where they stand.
#[test]
fn a_return_address_is_checked_as_it_was_signed() {
    let expected = Program::new(Board::M55).c(Compiler::Clang, "-O0", PROTECTED).output();
    for level in ["-O0", "-O2"] {
        let code = assembly(PROTECTED, &format!("{level} -mbranch-protection=pac-ret+leaf"));
        let code = code
            .replace("pac\tr12, lr, sp", "add r12, sp, lr")
            .replace("aut\tr12, lr, sp", "sub r12, lr\n cmp r12, sp\n beq 1f\n udf #0\n 1:");
        let program = Program::new(Board::M55).source(Compiler::Clang, "", "s", &code);
        program.assert_prints(&expected, level);
    }
    let code = assembly(PROTECTED, "-O2 -g -funwind-tables -mbranch-protection=pac-ret");
    assert!(code.contains("ra_auth_code, lr}") && code.contains(".cfi_offset ra_auth_code"));
}
