//! The crate `ascon-aead`, callable from C. images/bench/scheme.h declares the function.
#![no_std]

use ascon_aead::AsconAead128;
use ascon_aead::aead::{AeadInOut, KeyInit, inout::InOutBuf};
use core::slice::from_raw_parts;

/// As `struct sealing` in images/bench/scheme.h. No pointer is null, and `output` has `size` bytes.
#[repr(C)]
pub struct Sealing<'a> {
    key: &'a [u8; 16],
    nonce: &'a [u8; 16],
    header: *const u8,
    header_size: usize,
    input: *const u8,
    output: *mut u8,
    size: usize,
    tag: &'a mut [u8; 16],
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ascon_run(job: &mut Sealing, seal: bool) -> bool {
    let cipher = AsconAead128::new(job.key.into());
    let header = unsafe { from_raw_parts(job.header, job.header_size) };
    let text = unsafe { InOutBuf::from_raw(job.input, job.output, job.size) };
    if seal {
        let tag = cipher.encrypt_inout_detached(job.nonce.into(), header, text);
        tag.map(|tag| *job.tag = tag.into()).is_ok()
    } else {
        let tag = (&*job.tag).into();
        cipher
            .decrypt_inout_detached(job.nonce.into(), header, text, tag)
            .is_ok()
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn abort() -> !;
    }
    abort()
}
