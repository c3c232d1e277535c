//! Any text is compiled or refused, and never causes an internal error.
#![no_main]

use heliac::{ErrorKind, Level, Options};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = heliac::compile(text, &Options::default().level(Level::O3)) {
        assert!(error.kind() != ErrorKind::Internal, "{error}");
    }
});
