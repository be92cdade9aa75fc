//! Whether a file already holds what a guest wants, also where a recording keeps its content out.

use garboard_effect::{Code, Result};
use garboard_shell::{Look, Seen};

use super::files::{Target, digest_of, look_at_file};
use crate::diff::LARGEST_DIFFED;
use crate::instance::Guest;
use crate::plan::Planned;
use crate::recording::has_marker;
use crate::world::Wanted;

/// Above this, a file is hashed only after its size has turned out to be the same.
const LARGEST_HASHED_ON_SIGHT: u64 = 16 << 20;

/// What a look found. The outer `None` is a recording that doesn't know.
pub type Found = Option<Option<Seen>>;

/// The cheapest look that can tell whether a file holds content of this size.
pub fn comparing(size: u64) -> Look {
    let is_small = size <= LARGEST_DIFFED;
    Look {
        content_up_to: is_small.then_some(LARGEST_DIFFED),
        digest: !is_small && size <= LARGEST_HASHED_ON_SIGHT,
        ..Look::default()
    }
}

pub struct Comparison<'a> {
    pub guest: &'a Guest,
    pub target: &'a Target,
    /// The file that the new content comes from, if any.
    pub source: Option<&'a Target>,
    pub is_secret: bool,
    /// The guest has asked for the content to be hidden, or gives a secret.
    pub is_hidden: bool,
}

impl Comparison<'_> {
    /// What is at the target, and whether it has the content of `new`. Where a recording can't tell,
    /// it hasn't, and the task ends as known after apply.
    pub async fn with(&self, new: &mut Seen, wish: Look) -> Result<(Found, bool)> {
        let (guest, target) = (self.guest, self.target);
        let (old, mut doubt) = match look_at_file(guest, target, wish).await {
            Err(lack) if lack.code == Code::Withheld => {
                (guest.unless_withheld(look_at_file(guest, target, Look::default()).await)?, Some(lack))
            }
            old => (Some(old?), None),
        };
        let Some(Some(mut old)) = old else { return Ok((old, false)) };
        let mut is_same = match (&old.content, &new.content) {
            (Some(old), Some(new)) => old == new,
            _ if doubt.is_some() || old.metadata.size != new.metadata.size => false,
            _ => {
                let (ours, theirs) =
                    tokio::try_join!(self.digest(self.source, new), self.digest(Some(target), &old))?;
                new.sha256 = ours;
                theirs.is_some() && new.sha256 == theirs
            }
        };
        let is_replay = guest.run.vault().has_stand_ins();
        let is_altered = is_replay && !is_same && old.content.as_deref().is_some_and(has_marker);
        if is_altered && !self.is_hidden {
            let why = format!("the recording hides a part of {}, so it may not differ", target.shown);
            doubt = Some(Code::Withheld.with(why));
        }
        let world = &guest.run.world;
        if (world.is_recorder() || is_altered || doubt.is_some())
            && self.is_untouched()
            && let Some(sha256) = self.digest(self.source, new).await?
        {
            let wanted = Wanted { sha256, content: new.content.clone(), is_secret: self.is_secret };
            if let Some(recalled) = world.compared(&target.granted, wanted, is_same).await {
                (is_same, doubt) = (recalled, None);
            }
        }
        doubt.map(|doubt| guest.unless_withheld::<()>(Err(doubt))).transpose()?;
        if is_same && is_replay {
            (old.content, old.metadata.size) = (new.content.clone(), new.metadata.size);
        }
        Ok((Some(Some(old)), is_same))
    }

    /// Whether the plan has yet to write there, so that what it sees is the machine's own.
    fn is_untouched(&self) -> bool {
        let Target { machine, key, .. } = self.target;
        let planned = self.guest.run.plan.as_ref().map(|plan| plan.lock().file(machine, key, true));
        matches!(planned, Some(Planned::AsItIs(path)) if path == *key)
    }

    async fn digest(&self, file: Option<&Target>, seen: &Seen) -> Result<Option<String>> {
        match (digest_of(seen), file) {
            (None, Some(file)) => {
                let hashed = look_at_file(self.guest, file, Look { digest: true, ..Look::default() }).await?;
                Ok(hashed.and_then(|seen| seen.sha256))
            }
            (digest, _) => Ok(digest),
        }
    }
}
