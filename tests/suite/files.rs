//! File tests. Each file under `tests/files` opens with a comment that holds a command, such as
//! `; heliac opt - --passes lsr`, which is given the file on standard input. What it prints, on
//! either stream, follows a line `; expected:` as comments. `HELIAC_RECORD=1` records it anew.

use crate::kit::{command, files_under, finish, text};

#[test]
fn each_file_gives_its_recorded_output() {
    let mut changed = Vec::new();
    for (extension, comment) in [("ll", ";"), ("c", "//")] {
        for path in files_under("tests/files", extension) {
            let contents = std::fs::read_to_string(&path).unwrap();
            let marker = format!("{comment} expected:\n");
            let input = contents.split(&marker).next().unwrap();
            let line = input.lines().next().unwrap().trim_start_matches(comment);
            let output = finish(&mut command(line), input.as_bytes());
            let mut printed = text(&output.stdout) + &text(&output.stderr);
            if !output.status.success() {
                printed += &format!("{}\n", output.status);
            }
            let quote = |line| format!("{comment} {line}").trim_end().to_owned() + "\n";
            let recorded =
                format!("{input}{marker}{}", printed.lines().map(quote).collect::<String>());
            if std::env::var_os("HELIAC_RECORD").is_some() {
                std::fs::write(&path, recorded).unwrap();
            } else if recorded != contents {
                changed.push(format!("{} now gives:\n{printed}", path.display()));
            }
        }
    }
    assert!(changed.is_empty(), "{}", changed.join("\n"));
}
