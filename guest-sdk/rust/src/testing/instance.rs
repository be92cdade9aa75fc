//! The guest's side of a native instance: a thread that hands each call to the engine's, and waits.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    panic::resume_unwind,
    pin::Pin,
    sync::{Arc, mpsc},
};

use garboard_effect::{self as effect, Host, Task};
use parking_lot::Mutex;
use tokio::time::Instant;

pub use super::log::Asking;
use super::log::Log;
use crate::{Code, Result, sys::lift_error};

/// Gives the guest its answer, and so lets it go on.
pub type Delivery = Box<dyn FnOnce() + Send>;
pub type Request = Box<dyn FnOnce(Arc<dyn Host>) -> Pin<Box<dyn Future<Output = Delivery> + Send>> + Send>;

/// Unwinds an instance that the engine has dropped, as at a stage's timeout.
pub struct Dropped;

pub struct Instance {
    requests: mpsc::Sender<Request>,
    log: Arc<Mutex<Log>>,
    task: Task,
    /// Those that it has found owed and not yet settled, with their nodes.
    open_follow_ups: BTreeSet<(String, String)>,
    /// The nodes that have a request on its way, which others can share a round trip with.
    in_flight: BTreeSet<String>,
    is_batching: bool,
}

thread_local! {
    static INSTANCE: RefCell<Option<Instance>> = const { RefCell::new(None) };
}

/// Makes this thread an instance while `work` runs. The end of `requests` tells the engine that it is done.
pub fn enter<T>(
    requests: mpsc::Sender<Request>,
    log: Arc<Mutex<Log>>,
    task: Task,
    work: impl FnOnce() -> T,
) -> T {
    let (open_follow_ups, in_flight) = Default::default();
    INSTANCE.set(Some(Instance { requests, log, task, open_follow_ups, in_flight, is_batching: false }));
    let result = work();
    INSTANCE.set(None);
    result
}

fn with<T>(work: impl FnOnce(&mut Instance) -> T) -> T {
    INSTANCE.with_borrow_mut(|instance| {
        work(instance.as_mut().expect("outside wasm, host calls work only inside a run of `testing::Bed`"))
    })
}

pub fn with_log<T>(work: impl FnOnce(&mut Log) -> T) -> T {
    with(|instance| work(&mut instance.log.lock()))
}

pub fn ask<T: Send + 'static, F>(call: impl FnOnce(Arc<dyn Host>) -> F + Send + 'static) -> Result<T>
where
    F: Future<Output = effect::Result<T>> + Send + 'static,
{
    let (deliver, answer) = mpsc::sync_channel(1);
    let request: Request = Box::new(move |host| {
        Box::pin(async move {
            let result = call(host).await;
            Box::new(move || _ = deliver.send(result)) as Delivery
        })
    });
    with(|instance| {
        _ = instance.requests.send(request);
        instance.in_flight.retain(|_| instance.is_batching);
    });
    let result = match answer.recv() {
        Ok(result) => result.map_err(lift_error),
        Err(_) if std::thread::panicking() => Err(Code::Stopped.with("the stage has ended")),
        Err(_) => resume_unwind(Box::new(Dropped)),
    };
    if let Some(denial) = result.as_ref().err().filter(|error| error.code == Code::Denied) {
        assert!(!denial.message.contains("doesn't ask for"), "{denial}, by `.wants(…)`");
    }
    result
}

/// On the engine's clock.
pub fn now() -> Instant {
    ask(|_| async { Ok(Instant::now()) }).unwrap_or_else(|_| Instant::now())
}

/// Names the changes that the next call makes.
pub fn begin(asking: Asking) {
    with(|Instance { log, task, open_follow_ups, .. }| {
        log.lock().asking.insert(task.clone(), (asking, !open_follow_ups.is_empty()));
    });
}

pub fn note_follow_up(node: &str, follow_up: &str, is_open: bool) {
    let key = (node.to_owned(), follow_up.to_owned());
    with(|it| if is_open { it.open_follow_ups.insert(key) } else { it.open_follow_ups.remove(&key) });
}

/// The gate would hide the text, but a workflow should not have let it get there.
pub fn refuse_secrets(destination: &str, text: &str) {
    let has_leaked = with_log(|log| log.secrets.iter().any(|secret| text.contains(secret)));
    assert!(!has_leaked, "a secret's text reached {destination}: {text}");
    let handle = text.split_once(r#"{"$secret":""#).and_then(|(_, rest)| rest.get(..32));
    let has_handle = handle.is_some_and(|handle| handle.bytes().all(|byte| byte.is_ascii_hexdigit()));
    assert!(
        !has_handle,
        "a secret's handle reached {destination}, where the host doesn't fill it in: {text}"
    );
}

pub fn count_round_trip(node: &str) {
    if with(|instance| instance.in_flight.insert(node.into())) {
        with_log(|log| *log.round_trips.entry(node.into()).or_default() += 1);
    }
}

pub fn end_round_trip() {
    with(|instance| instance.in_flight.clear());
}

/// Its calls, and those up to the next that is waited for, count as one round trip to each node.
pub fn together<T>(work: impl FnOnce() -> T) -> T {
    with(|instance| instance.is_batching = true);
    let result = work();
    with(|instance| instance.is_batching = false);
    result
}

pub fn batch<A, T>(all: &[A], each: impl Fn(&A) -> T) -> Vec<T> {
    let results = together(|| all.iter().map(each).collect());
    end_round_trip();
    results
}
