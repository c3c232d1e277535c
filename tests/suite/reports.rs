//! `explain` and `run`: advice that works, figures that are true of the code, and clear endings.

use crate::commands::Folder;
use crate::kit::{command, files_under, finish, heliac, inner_loops, output_of, text};
use serde_json::Value;

fn explained(source: &str, flags: &str) -> Vec<Value> {
    let report: Value =
        serde_json::from_str(&heliac(&format!("explain --json -x c - {flags}"), source)).unwrap();
    report["loops"].as_array().unwrap().clone()
}

#[test]
fn each_kind_of_advice_works() {
    // The source, the advice, and the change that follows it: to the source, or as a flag.
    let cases = [
        (
            "int g(int); void f(int *a, int n) { for (int i = 0; i < n; i++) a[i] = g(a[i]); }",
            "`static inline`",
            ("int g(int);", "static inline int g(int x) { return 3 * x; }"),
        ),
        (
            "float f(float *a, int n) { float s = 0; for (int i = 0; i < n; i++) s += a[i]; \
             return s; }",
            "-ffast-math",
            ("", "-ffast-math"),
        ),
        (
            "void f(int *o, int *t, int *x, int n) { for (int i = 0; i < n; i++) o[i] = t[x[i]] \
             * 5 + x[i]; }",
            "`restrict`",
            ("int *o", "int *restrict o"),
        ),
        (
            "void f(short *a, short *b, int n) { for (int i = 2; i < n; i++) a[i] = a[i - 2] * \
             a[i]; }",
            "separate array",
            ("a[i] =", "b[i] ="),
        ),
        (
            "void f(volatile short *a, int n) { for (int i = 0; i < n; i++) a[i] *= 3; }",
            "ordinary buffer",
            ("volatile", ""),
        ),
        (
            "typedef short __attribute__((aligned(1))) S;
            void f(S *a, int n) { for (int i = 0; i < n; i++) a[3 * i] *= a[3 * i]; }",
            "avoid packed types",
            ("__attribute__((aligned(1)))", ""),
        ),
        (
            "void f(short *a, int n) { for (int i = 0; i < n; i++) { a[i] *= 3; __asm(\"nop\"); } }",
            "move that out",
            ("__asm(\"nop\"); }", "} __asm(\"nop\");"),
        ),
        (
            "void f(double *a, int n) { for (int i = 0; i < n; i++) a[i] *= 3; }",
            "use `float`",
            ("double", "float"),
        ),
        (
            "int f(short *a, int n) { int bad = 0; for (int i = 0; i < n; i++) { if (a[i] < 0) { \
             bad = 1; break; } a[i] *= 3; } return bad; }",
            "remove the `break`",
            ("break;", ""),
        ),
        (
            "void f(short *a, int n) { for (int i = 0; a[i]; i++) a[i] *= 3; }",
            "count by a constant step",
            ("a[i]; i++", "i < n; i++"),
        ),
    ];
    for (source, advice, (old, new)) in cases {
        let before = &explained(source, "")[0];
        let is_advised =
            |remark: &Value| remark["advice"].as_str().is_some_and(|text| text.contains(advice));
        assert!(
            before["vectorised"] == false
                && before["remarks"].as_array().unwrap().iter().any(is_advised),
            "{source}: {before:#}"
        );
        let after = if old.is_empty() {
            explained(source, new)
        } else {
            explained(&source.replace(old, new), "")
        };
        assert!(after[0]["vectorised"] == true, "{source} with {new}: {:#}", after[0]);
    }
}

#[test]
fn what_is_said_of_each_kernel_is_true_of_its_assembly() {
    for kernel in files_under("bench/kernels", "c") {
        let source = std::fs::read_to_string(&kernel).unwrap();
        let code = crate::kit::assembly(&source, "-O3 -ffast-math");
        let loops = explained(&source, "-ffast-math");
        let versions: Vec<&Value> =
            loops.iter().flat_map(|lp| lp["versions"].as_array().unwrap()).collect();
        let count = |form: &str| versions.iter().filter(|version| version["form"] == form).count();
        let ends = |mnemonic: &str| {
            code.lines().filter(|line| line.split_whitespace().next() == Some(mnemonic)).count()
        };
        assert!(!versions.is_empty(), "{}", kernel.display());
        assert_eq!(
            (count("tail-predicated"), count("low-overhead")),
            (ends("letp"), ends("le")),
            "{}",
            kernel.display()
        );
        for version in versions {
            assert!(
                version["bound_cycles"].as_u64() <= version["modelled_cycles"].as_u64(),
                "{version:#}"
            );
        }
    }
}

#[test]
fn elements_are_counted_through_lanes_and_unrolling() {
    let source =
        "void f(char *restrict a, char *b, int n) { for (int i = 0; i < n; i++) a[i] = b[i] ^ 5; }";
    for (flags, bytes_in_a_store) in [("", 16), ("-mcpu=cortex-m4", 1)] {
        let longest = inner_loops(&crate::kit::assembly(source, &format!("-O3 {flags}")), "f")
            .into_iter()
            .max_by_key(Vec::len);
        let stores = longest.unwrap().iter().filter(|line| line.contains("strb")).count();
        assert_eq!(
            explained(source, flags)[0]["versions"][0]["elements"],
            stores * bytes_in_a_store
        );
    }
}

const SUM: &str = "// sum\nfloat f(float *a, int n) {\n  float s = 0;\n  for (int i = 0; i < n; \
 i++) s += a[i];\n  return s;\n}\n";

#[test]
fn odd_files_give_the_same_answers() {
    let folder = Folder::with(&[("plain.c", SUM)]);
    let odd = SUM.replace('\n', "\r\n").replace("  ", "\t\t").replace("// sum", "").into_bytes();
    std::fs::write(folder.path("é b.c"), [b"\xef\xbb\xbf// caf\xe9", &odd[..]].concat()).unwrap();
    let explain = |name: &str| {
        output_of(command("heliac explain").arg(name).current_dir(folder.path("")), "")
            .replace(name, "")
    };
    assert_eq!(explain("é b.c"), explain("plain.c"));
}

#[test]
fn a_loop_can_be_required_to_be_tail_predicated() {
    let folder = Folder::with(&[("a.c", SUM)]);
    let (status, message) = folder.run("heliac cc -O3 --require-tail-predication -c a.c");
    assert!(
        status == 1 && message.starts_with("a.c:4:3: error") && message.contains("-ffast-math"),
        "{message}"
    );
    assert_eq!(folder.names(), "a.c");
    folder.succeed("heliac cc -O3 --require-tail-predication=other -c a.c");
    folder.succeed("heliac cc -O3 -ffast-math --require-tail-predication=f -c a.c");
}

#[test]
fn remarks_are_in_clangs_format() {
    let folder = Folder::with(&[("a.c", SUM)]);
    let missed = folder.succeed("heliac cc -O3 -Rpass-missed=loop-vectorize -c a.c");
    let first = missed.lines().next().unwrap();
    assert!(
        first.starts_with("a.c:4:3: remark: not vectorised")
            && first.ends_with("[-Rpass-missed=vectorize]"),
        "{missed}"
    );
    assert_eq!(folder.succeed("heliac cc -O3 -Rpass=vectorize -c a.c"), "");
    assert!(!folder.succeed("heliac cc -O3 -Rpass -S a.c -o -").contains(".loc"));
}

#[test]
fn the_page_works_in_a_browser_and_keeps_source_as_text() {
    let markup = "/* </pre></div><b id=injected>&amp; */";
    let folder = Folder::with(&[("<i>.c", &SUM.replace("a[i];", &format!("a[i]; {markup}")))]);
    folder.succeed("heliac explain -ffast-math <i>.c --html report.html");
    let probe = "<script>
        const all = query => [...document.querySelectorAll(query)];
        all('.pane [data-line$=\":4\"]')[0].dispatchEvent(new Event('focusin', {bubbles: true}));
        const linked = all('.pane + .pane .marked').some(row => row.textContent.includes('vadd'));
        const kept = all('section pre')[0].textContent.endsWith('&' + 'amp; */');
        const drawn = all('.track i').length > 1;
        document.body.textContent = [linked, kept, all('#injected').length, drawn].join();
        </script>";
    std::fs::write(folder.path("probe.html"), folder.read("report.html") + probe).unwrap();
    let mut browser = command(
        "timeout 120 chromium --headless --no-sandbox --disable-gpu \
         --disable-background-networking --dump-dom",
    );
    browser
        .arg(format!("--user-data-dir={}", folder.path("profile").display()))
        .arg(folder.path("probe.html"));
    let page = text(&finish(&mut browser, b"").stdout);
    assert!(page.contains("<body>true,true,0,true"), "{page}");
}

#[test]
fn run_passes_on_output_and_status_on_every_board() {
    let folder = Folder::with(&[(
        "a.c",
        "#include <stdio.h>\nint main(void) { printf(\"%g\\n\", 1.5); return 7; }",
    )]);
    for core in ["m55", "m33", "m7", "m4"] {
        assert_eq!(folder.run(&format!("heliac run a.c -mcpu=cortex-{core}")), (7, "1.5\n".into()));
    }
    assert_eq!(folder.names(), "a.c");
}

#[test]
fn faults_and_time_outs_are_given_their_line() {
    let endings = [
        ("*(volatile int *)0xfff00000 = 1;", 125, "memory that is not there (address 0xfff00000)"),
        ("__builtin_trap();", 125, "a trap"),
        ("void (*volatile f)(void) = 0; f();", 125, "function pointer"),
        ("for (volatile int i = 0;; i++) {}", 124, "still running in `main` after 1 s"),
    ];
    for (statement, expected, cause) in endings {
        let folder = Folder::with(&[("a.c", &format!("int main(void) {{\n  {statement}\n}}"))]);
        let (status, message) = folder.run("heliac run --timeout 1 a.c");
        assert!(
            status == expected && message.starts_with("a.c:2:") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn a_profile_counts_instructions_and_a_comparison_notices_differences() {
    let counted = r#"__attribute__((naked)) void spin(int n) {
        __asm("1: subs r0, #1\n nop\n bne 1b\n bx lr"); }
        int main(void) { spin(1000); }"#;
    let differs = r#"#include <stdio.h>
        #include <stdlib.h>
        int main(void) { int seen = fopen("seen", "r") != 0;
            fclose(fopen("seen", "w")); printf("%d", seen); }"#;
    let folder = Folder::with(&[("a.c", counted), ("b.c", differs)]);
    let profile = folder.succeed("heliac run --profile a.c");
    let row: Vec<&str> =
        profile.lines().find(|line| line.ends_with(" spin")).unwrap().split_whitespace().collect();
    assert!(
        row[0] == "3001" && (2000..6000).contains(&row[1].parse::<u32>().unwrap()),
        "{profile}"
    );
    let (status, message) = folder.run("heliac run --compare clang b.c");
    assert!(status == 1 && message.contains("the builds print different things"), "{message}");
}

#[test]
fn an_interrupt_leaves_no_file() {
    let folder = Folder::with(&[(
        "a.c",
        "#include <stdio.h>\nint main(void) { puts(\"up\"); for (;;) {} }",
    )]);
    let mut run = command("heliac run a.c");
    run.current_dir(folder.path(""))
        .env("TMPDIR", folder.path(""))
        .stdout(std::process::Stdio::piped());
    let mut child = run.stdin(std::process::Stdio::null()).spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0; 3]).unwrap();
    output_of(command("sh -c").arg(format!("kill -INT {}", child.id())), "");
    assert_eq!(child.wait().unwrap().code(), None);
    assert_eq!(folder.names(), "a.c");
}

#[test]
fn doctor_names_what_to_install() {
    let output = finish(command("heliac doctor").env("PATH", "").env_remove("HELIAC_CLANG"), b"");
    let advice = text(&output.stdout);
    assert!(
        output.status.code() == Some(1)
            && advice.contains("apt install clang-22")
            && advice.contains("qemu-system-arm"),
        "{advice}"
    );
    assert!(heliac("completions bash", "").contains("--tail-predication"));
}
