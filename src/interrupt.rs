//! Temporary files that do not outlive Ctrl-C.
//!
//! While a [`Cleanup`] exists, a signal that would end the process is only noted. Child processes
//! get it too and fail, the error unwinds through the owners of temporary files, and the last
//! guard then ends the process as the signal would have.

use signal_hook::consts::{SIGINT, SIGTERM};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

struct State {
    unguarded: Arc<AtomicBool>,
    received: Arc<AtomicUsize>,
    guards: AtomicUsize,
}

static STATE: LazyLock<State> = LazyLock::new(|| {
    let (unguarded, received) = (Arc::new(AtomicBool::new(true)), Arc::new(AtomicUsize::new(0)));
    for signal in [SIGINT, SIGTERM] {
        // Without the handlers, the worst outcome is a temporary file that stays.
        _ = signal_hook::flag::register_conditional_default(signal, unguarded.clone());
        _ = signal_hook::flag::register_usize(signal, received.clone(), signal as usize);
    }
    State { unguarded, received, guards: AtomicUsize::new(0) }
});

/// Must be made before, and so dropped after, the temporary files that it guards.
pub(crate) struct Cleanup(());

impl Cleanup {
    pub fn new() -> Self {
        STATE.guards.fetch_add(1, SeqCst);
        STATE.unguarded.store(false, SeqCst);
        Self(())
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        if STATE.guards.fetch_sub(1, SeqCst) == 1 {
            STATE.unguarded.store(true, SeqCst);
            if let signal @ 1.. = STATE.received.load(SeqCst) {
                _ = signal_hook::low_level::emulate_default_handler(signal as i32);
            }
        }
    }
}

/// Whether a signal is waiting for the guards to be dropped.
pub(crate) fn is_pending() -> bool {
    STATE.received.load(SeqCst) != 0
}
