//! Carries connections to the API server across the border of a real node's network, through a Unix socket.
//! It uses threads, so that it outlives the runtime of whichever test started it.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    os::unix::net::UnixStream,
    sync::Arc,
    thread,
};

pub trait Socket: Send + Sync + 'static {
    fn send_at_once(&self) {}
    fn close(&self);
}

impl Socket for TcpStream {
    fn send_at_once(&self) {
        let _ = self.set_nodelay(true);
    }

    fn close(&self) {
        let _ = self.shutdown(Shutdown::Both);
    }
}

impl Socket for UnixStream {
    fn close(&self) {
        let _ = self.shutdown(Shutdown::Both);
    }
}

/// Dropping it closes the port.
pub struct Listening(TcpListener);

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.0, rustix::net::Shutdown::Both);
    }
}

pub fn from_host(
    listener: TcpListener,
    connect: impl Fn() -> io::Result<UnixStream> + Send + 'static,
) -> io::Result<Listening> {
    let listening = Listening(listener.try_clone()?);
    thread::spawn(move || forward(listener.incoming(), connect));
    Ok(listening)
}

/// Joins each incoming connection to a new one, until the listener is closed.
pub fn forward<A: Socket, B: Socket>(incoming: impl Iterator<Item = io::Result<A>>, connect: impl Fn() -> io::Result<B>)
where
    for<'a> &'a A: Read + Write,
    for<'a> &'a B: Read + Write,
{
    let is_open = |next: &io::Result<A>| !next.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidInput);
    for (near, far) in incoming.take_while(is_open).filter_map(|near| near.ok().zip(connect().ok())) {
        let (near, far) = (Arc::new(near), Arc::new(far));
        pump::<A, B>(near.clone(), far.clone());
        pump::<B, A>(far, near);
    }
}

fn pump<A: Socket, B: Socket>(from: Arc<A>, to: Arc<B>)
where
    for<'a> &'a A: Read,
    for<'a> &'a B: Write,
{
    to.send_at_once();
    thread::spawn(move || {
        let _ = io::copy(&mut &*from, &mut &*to);
        to.close();
    });
}
