//! A slow or breaking link: a TCP relay on loopback.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Stops, and cuts its connections, when dropped.
pub struct Relay {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    sockets: Mutex<Vec<Weak<TcpStream>>>,
    accepted: AtomicUsize,
    /// How many pieces may still come from the target before one is lost with its connection; 0 is any.
    fuse: AtomicUsize,
    silent: AtomicBool,
    stopped: AtomicBool,
}

#[derive(Clone, Copy)]
struct Link {
    opens: Instant,
    delay: Duration,
}

impl Relay {
    /// Each byte arrives `delay` after it was sent, so a round trip takes twice that.
    pub fn start(target: SocketAddr, delay: Duration) -> Result<Self> {
        Self::listen(target, delay, Duration::ZERO)
    }

    /// Also, nothing leaves on a new connection for the round trip that TCP's handshake takes.
    pub fn with_handshake(target: SocketAddr, delay: Duration) -> Result<Self> {
        Self::listen(target, delay, 2 * delay)
    }

    fn listen(target: SocketAddr, delay: Duration, handshake: Duration) -> Result<Self> {
        ensure!(target.ip().is_loopback(), "{target} is not a loopback address");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let relay = Self { address: listener.local_addr()?, shared: Arc::default() };
        let shared = relay.shared.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.stopped.load(SeqCst)) {
                shared.accepted.fetch_add(1, SeqCst);
                let Ok(server) = TcpStream::connect(target) else { continue };
                let (client, server) = (Arc::new(client), Arc::new(server));
                let mut sockets = shared.sockets.lock().unwrap_or_else(PoisonError::into_inner);
                sockets.extend([&client, &server].map(Arc::downgrade));
                let link = Link { opens: Instant::now() + handshake, delay };
                forward(client.clone(), server.clone(), false, link, shared.clone());
                forward(server, client, true, link, shared.clone());
            }
        });
        Ok(relay)
    }

    pub fn socket_addr(&self) -> SocketAddr {
        self.address
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// How many connections it has taken so far.
    pub fn accepted(&self) -> usize {
        self.shared.accepted.load(SeqCst)
    }

    /// Ends the live connections. New ones are still relayed.
    pub fn cut(&self) {
        let mut sockets = self.shared.sockets.lock().unwrap_or_else(PoisonError::into_inner);
        for socket in sockets.drain(..).filter_map(|socket| socket.upgrade()) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Ends a connection in place of passing on the `count`th piece that the target sends from now.
    pub fn cut_at_reply(&self, count: usize) {
        self.shared.fuse.store(count, SeqCst);
    }

    /// Whether that piece has come.
    pub fn has_cut(&self) -> bool {
        self.shared.fuse.load(SeqCst) == 0
    }

    /// While silent, bytes are lost and nothing is closed, as when a cable is pulled.
    pub fn set_silent(&self, silent: bool) {
        self.shared.silent.store(silent, SeqCst);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
        self.cut();
    }
}

/// Reading and writing have a thread each, so that the delay doesn't limit the rate.
fn forward(from: Arc<TcpStream>, to: Arc<TcpStream>, is_reply: bool, link: Link, shared: Arc<Shared>) {
    let _ = to.set_nodelay(true);
    let (sender, in_flight) = mpsc::sync_channel::<(Instant, Vec<u8>)>(1024);
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = (&*from).read(&mut buffer) {
            if is_reply && shared.fuse.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)) == Ok(1) {
                let _ = from.shutdown(Shutdown::Both);
                break;
            }
            let lost = shared.silent.load(SeqCst);
            if !lost
                && sender
                    .send((Instant::now().max(link.opens) + link.delay, buffer[..count].to_vec()))
                    .is_err()
            {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (due, bytes) in in_flight {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if (&*to).write_all(&bytes).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
