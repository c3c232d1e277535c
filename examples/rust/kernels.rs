//! Slice and iterator loops for C to call. `docs/builds.md` shows how to build them.
#![no_std]

/// Samples of which the first `count` are in use.
#[repr(C)]
pub struct Block<T> {
    count: usize,
    samples: [T; 64],
}

impl<T> Block<T> {
    fn used(&self) -> &[T] {
        &self.samples[..self.count.min(64)]
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn mix(out: &mut Block<i16>, a: &Block<i16>, b: &Block<i16>) {
    for ((out, a), b) in out.samples.iter_mut().zip(a.used()).zip(b.used()) {
        *out = a.saturating_add(*b);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn energy(block: &Block<i16>) -> i32 {
    block.used().iter().map(|&sample| i32::from(sample).pow(2)).sum()
}

#[unsafe(no_mangle)]
pub extern "C" fn scale(block: &mut Block<f32>, gain: f32) {
    for index in 0..block.count.min(64) {
        block.samples[index] *= gain;
    }
}
