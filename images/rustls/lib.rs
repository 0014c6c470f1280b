//! rustls as a module. ../modules/module.h has these types, and says what each function does.
#![deny(warnings)]
#![allow(clippy::missing_safety_doc)]

mod context;

use context::Context;
use rustls::Connection;
use std::error::Error;
use std::ffi::{c_char, c_long, c_void};
use std::io::{self, ErrorKind, Read, Write};
use std::slice;

const ERROR_BYTES: usize = 256;

type Fallible<T> = Result<T, Box<dyn Error>>;

#[repr(C)]
pub struct Config {
    server: bool,
    resumes: bool,
    group: u16,
    first_group: u16,
    suite: u16,
    scheme: u16,
    tickets: u8,
    roots: *const c_char,
    identity: *const c_char,
    host_name: *const c_char,
    log_key: Option<extern "C" fn(*mut c_void, *const c_char)>,
    key_log: *mut c_void,
}

#[repr(C)]
pub struct Calls {
    read: extern "C" fn(*mut Calls, *mut u8, usize) -> c_long,
    write: extern "C" fn(*mut Calls, *const u8, usize) -> c_long,
}

struct Socket(*mut Calls);

fn moved(count: c_long) -> io::Result<usize> {
    usize::try_from(count).map_err(|_| io::Error::other("the socket failed"))
}

impl Read for Socket {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        moved(unsafe { (*self.0).read }(self.0, bytes.as_mut_ptr(), bytes.len()))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        moved(unsafe { (*self.0).write }(self.0, bytes.as_ptr(), bytes.len()))
    }

    /// One write for all waiting records, as on a real socket. Each would else start a segment.
    fn write_vectored(&mut self, records: &[io::IoSlice]) -> io::Result<usize> {
        self.write(&records.iter().map(|record| &**record).collect::<Vec<_>>().concat())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Session {
    tls: Connection,
    socket: Socket,
}

impl Session {
    fn flush(&mut self) -> io::Result<()> {
        while self.tls.wants_write() {
            self.tls.write_tls(&mut self.socket)?;
        }
        Ok(())
    }

    /// Takes in what has come, and sends whatever that calls for, be it only an alert.
    fn step(&mut self) -> Fallible<()> {
        if self.tls.read_tls(&mut self.socket)? == 0 {
            return Err("the peer closed the connection".into());
        }
        let processed = self.tls.process_new_packets();
        let flushed = self.flush();
        processed?;
        Ok(flushed?)
    }

    fn shake_hands(mut self) -> Fallible<Self> {
        self.flush()?;
        while self.tls.is_handshaking() {
            self.step()?;
        }
        Ok(self)
    }

    fn read(&mut self, bytes: &mut [u8]) -> Fallible<usize> {
        loop {
            match self.tls.reader().read(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.step()?,
                Ok(0) => return Err("the peer sent close_notify".into()),
                read => return Ok(read?),
            }
        }
    }

    fn write(&mut self, bytes: &[u8]) -> Fallible<usize> {
        let mut taken = 0;
        while taken < bytes.len() {
            taken += self.tls.writer().write(&bytes[taken..])?;
            self.flush()?;
        }
        Ok(taken)
    }
}

fn or_report<T: Default>(result: Fallible<T>, to: *mut u8) -> T {
    result.unwrap_or_else(|error| {
        let mut room = unsafe { slice::from_raw_parts_mut(to, ERROR_BYTES) };
        room.fill(0);
        room = &mut room[..ERROR_BYTES - 1];
        let _ = write!(room, "{error}"); // A longer text is cut.
        T::default()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn module_context(config: &Config, error: *mut u8) -> Option<Box<Context>> {
    or_report(Context::new(config).map(Box::new).map(Some), error)
}

#[unsafe(no_mangle)]
pub extern "C" fn module_has_ticket(context: &Context) -> bool {
    context.ticket().is_some_and(|ticket| ticket.is_some())
}

#[unsafe(no_mangle)]
pub extern "C" fn module_forget_ticket(context: &Context) {
    context.ticket().and_then(|mut ticket| ticket.take());
}

#[unsafe(no_mangle)]
pub extern "C" fn module_warm_thread() {
    let _ = context::provider().secure_random.fill(&mut [0]);
    let _ = context::provider().kx_groups[0].start(); // AWS-LC seeds more than one generator.
}

#[unsafe(no_mangle)]
pub extern "C" fn module_handshake(
    context: &Context,
    socket: *mut Calls,
    error: *mut u8,
) -> Option<Box<Session>> {
    let socket = Socket(socket);
    let session = context.connection().and_then(|tls| Session { tls, socket }.shake_hands());
    or_report(session.map(Box::new).map(Some), error)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn module_read(
    session: &mut Session,
    bytes: *mut u8,
    size: usize,
    error: *mut u8,
) -> usize {
    or_report(session.read(unsafe { slice::from_raw_parts_mut(bytes, size) }), error)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn module_write(
    session: &mut Session,
    bytes: *const u8,
    size: usize,
    error: *mut u8,
) -> usize {
    or_report(session.write(unsafe { slice::from_raw_parts(bytes, size) }), error)
}

#[unsafe(no_mangle)]
pub extern "C" fn module_close(mut session: Box<Session>, notify: bool) {
    if notify {
        session.tls.send_close_notify();
        let _ = session.flush(); // The peer may have left already.
    }
}
