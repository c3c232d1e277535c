//! Kernels in the format of `bench/kernels`: a function and, under `#ifdef DRIVER`, a `drive` that
//! calls it. They run at 17 sizes, with the MPU faulting just after and then just before each
//! buffer, and must fill their buffers as `clang -O0`'s build does.

use super::program::support_object;
use super::{Board, Compiler, command, finish, output_of, project, scratch, text};
use std::path::Path;

/// A buffer after a run: its kind, the run's size, and its bytes.
type Record = (u8, u32, Vec<u8>);

/// Checks a kernel's source, built by `compiler` with each of `flags`.
#[track_caller]
pub fn assert_kernel(source: &str, compiler: Compiler, flags: &[&str]) {
    let folder = scratch();
    let path = folder.path().join("kernel.c");
    std::fs::write(&path, source).unwrap();
    assert_kernel_file(&path, &path, compiler, flags);
}

/// Checks the functions in `tested` with the driver, and against the functions, in `original`.
#[track_caller]
pub fn assert_kernel_file(original: &Path, tested: &Path, compiler: Compiler, flags: &[&str]) {
    let folder = scratch();
    let (driver, object) = (folder.path().join("driver.o"), folder.path().join("tested.o"));
    let harness = project("bench/board/harness.h");
    let driver_flags =
        format!("-O0 -DDRIVER -fno-builtin -ffunction-sections -include {}", harness.display());
    Compiler::Clang.compile(Board::M55, &driver_flags, original, &driver);
    // The driver holds its own copy of the kernel, which yields to the one under test.
    output_of(command("llvm-objcopy-22 --weaken").arg(&driver), "");
    let expected = run(&[&driver], "the reference");
    for flags in flags {
        let context = format!("{} with {flags}", tested.display());
        compiler.compile(Board::M55, flags, tested, &object);
        let actual = run(&[&driver, &object], &context);
        assert_eq!(expected.len(), actual.len(), "{context}");
        for ((kind, size, wanted), (_, _, got)) in expected.iter().zip(&actual) {
            let is_right = wanted == got || is_close(*kind, wanted, got);
            assert!(is_right, "{context}: at n = {size}, got\n{got:02x?}, not\n{wanted:02x?}");
        }
    }
}

#[track_caller]
fn run(objects: &[&Path], context: &str) -> Vec<Record> {
    let image = objects[0].with_file_name("image.elf");
    let harness = support_object(Board::M55, "-O1 -fno-builtin", "bench/board/harness.c");
    let mut linker = command("ld.lld-22 --gc-sections -T");
    linker.arg(project("bench/board/board.ld")).arg("-o").arg(&image).arg(harness).args(objects);
    output_of(
        linker.args(["libm.a", "libc.a", "libgcc.a"].map(|name| Board::M55.library(name))),
        "",
    );
    let output = finish(&mut Board::M55.qemu(&image), b"");
    let (mut records, mut rest) = (Vec::new(), &output.stdout[..]);
    while let Some((header, tail)) = rest.split_first_chunk::<12>() {
        let word = |index: usize| u32::from_le_bytes(header.as_chunks::<4>().0[index]);
        let (bytes, tail) = tail.split_at(word(2) as usize);
        assert!(
            word(0) != u32::from(b'!'),
            "{context}: a fault at n = {}, CFSR and address {bytes:02x?}",
            word(1)
        );
        records.push((word(0) as u8, word(1), bytes.to_vec()));
        rest = tail;
    }
    assert!(output.status.success() && !records.is_empty(), "{context}: {}", text(&output.stderr));
    records
}

/// Floats may differ by a small share of the buffer's largest value, since sums may be reordered.
fn is_close(kind: u8, wanted: &[u8], got: &[u8]) -> bool {
    let half = |bytes: &[u8; 2]| {
        let bits = u32::from(u16::from_le_bytes(*bytes));
        f32::from_bits(bits >> 15 << 31 | (bits & 0x7fff) << 13) * 2_f32.powi(112)
    };
    let (tolerance, [wanted, got]): (f32, [Vec<f32>; 2]) = match kind {
        b'f' => (
            1e-4,
            [wanted, got]
                .map(|all| all.as_chunks().0.iter().map(|&one| f32::from_le_bytes(one)).collect()),
        ),
        b'h' => (2e-2, [wanted, got].map(|all| all.as_chunks().0.iter().map(half).collect())),
        _ => return false,
    };
    let scale = wanted.iter().fold(1.0, |largest: f32, value| largest.max(value.abs()));
    wanted.iter().zip(got).all(|(a, b)| (a - b).abs() <= tolerance * scale)
}
