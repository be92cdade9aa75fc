//! The replies that a shell still owes, and who waits for each.

use std::collections::HashMap;
use std::time::Duration;

use garboard_effect::{Code, Error, OrCode, Result};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::sync::oneshot;

use crate::frame::{Frame, Reply};

/// What any reply may hold, beyond the content or output that was asked for.
const REPLY_LIMIT: usize = 64 << 20;
const REMINDER_PAUSE: Duration = Duration::from_secs(2);

pub struct Waiter {
    pub reply: Reply,
    room: usize,
    /// Takes the part `stream`.
    sink: Option<tokio::fs::File>,
    done: oneshot::Sender<Result<Reply>>,
}

#[derive(Default)]
pub struct Waiters {
    next_id: u64,
    pub by_id: HashMap<u64, Waiter>,
    pub ended: Option<Error>,
}

/// A reply that is yet to come. Its error is `unreachable` if the shell is lost first, and
/// `failed` if the request's process is killed.
pub struct Expected {
    pub id: u64,
    /// Asks the shell, now and then, whether the request still lives.
    pub remind: Option<Box<dyn Fn() + Send + Sync>>,
    receiver: oneshot::Receiver<Result<Reply>>,
}

impl Expected {
    pub async fn reply(&mut self) -> Result<Reply> {
        loop {
            if let Ok(reply) = tokio::time::timeout(REMINDER_PAUSE, &mut self.receiver).await {
                return reply.unwrap_or_else(|_| Err(lost()));
            }
            if let Some(remind) = &self.remind {
                remind();
            }
        }
    }

    pub fn has_come(&mut self) -> bool {
        matches!(self.receiver.try_recv(), Ok(Ok(_)))
    }
}

pub fn lost() -> Error {
    Code::Unreachable.with("the connection was lost")
}

pub fn expect(waiters: &Mutex<Waiters>, extra: usize, sink: Option<tokio::fs::File>) -> Expected {
    let (done, receiver) = oneshot::channel();
    let mut waiters = waiters.lock();
    let id = waiters.next_id;
    waiters.next_id += 1;
    if let Some(error) = &waiters.ended {
        let _ = done.send(Err(error.clone()));
    } else {
        let room = extra.saturating_add(REPLY_LIMIT);
        waiters.by_id.insert(id, Waiter { reply: Reply::default(), room, sink, done });
    }
    Expected { id, remind: None, receiver }
}

pub fn end(waiters: &Mutex<Waiters>, error: Error) {
    let mut waiters = waiters.lock();
    let error = waiters.ended.get_or_insert(error).clone();
    for (_, waiter) in waiters.by_id.drain() {
        waiter.fail(error.clone());
    }
}

impl Waiter {
    pub async fn add(&mut self, frame: &Frame<'_>, length: usize) -> Result<()> {
        match (frame, self.reply.0.last_mut(), &mut self.sink) {
            (Frame::Data(data), Some((name, _)), Some(sink)) if name == "stream" => {
                return sink.write_all(data).await.or_code(Code::Failed, "writing the local file");
            }
            (Frame::Data(data), Some((_, part)), _) => part.extend_from_slice(data),
            _ => {}
        }
        let room = self.room.checked_sub(length);
        self.room = room.ok_or_else(|| Code::Limit.with("the node's reply is larger than 64 MiB"))?;
        Ok(())
    }

    pub async fn finish(mut self) {
        let flushed = match &mut self.sink {
            Some(sink) => sink.flush().await.or_code(Code::Failed, "writing the local file"),
            None => Ok(()),
        };
        let _ = self.done.send(flushed.map(|()| self.reply));
    }

    /// No write to the sink lands after this, so that another try can use it.
    pub async fn abandon(mut self) {
        if let Some(sink) = &mut self.sink {
            let _ = sink.flush().await;
        }
        self.fail(lost());
    }

    pub fn fail(self, error: Error) {
        let _ = self.done.send(Err(error));
    }
}
