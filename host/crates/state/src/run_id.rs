//! Runs' ids, which are also their files' names.

use std::{
    hash::{BuildHasher, RandomState},
    sync::atomic::{AtomicI64, Ordering},
};

use garboard_effect::{Code, Result};
use jiff::Timestamp;

/// In ASCII order, without the letters that look like digits.
const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

/// Such as `261225-112606-7kq2m`: the date and time in UTC, two digits for the millisecond, and
/// three at random. Ids sort by time.
pub fn new_run_id() -> String {
    static LAST: AtomicI64 = AtomicI64::new(0);
    let now = Timestamp::now();
    LAST.fetch_max(now.as_millisecond(), Ordering::Relaxed);
    let time = Timestamp::from_millisecond(LAST.fetch_add(1, Ordering::Relaxed)).unwrap_or(now);
    let random = RandomState::new().hash_one(std::process::id()) & 0x7fff;
    let bits = u64::from(time.subsec_millisecond().unsigned_abs()) << 15 | random;
    let tail: String =
        (0..5).rev().map(|digit| char::from(DIGITS[(bits >> (5 * digit)) as usize & 31])).collect();
    format!("{}-{tail}", time.strftime("%y%m%d-%H%M%S"))
}

pub(crate) fn is_run_id(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|each| each.is_ascii_alphanumeric() || matches!(each, '-' | '_'))
}

pub(crate) fn check(run: &str) -> Result<()> {
    if is_run_id(run) {
        return Ok(());
    }
    Err(Code::Invalid.with(format!("{run:?} is not a run's id; `garboard status` lists the recent ones")))
}
