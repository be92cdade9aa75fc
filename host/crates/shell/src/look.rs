//! Reading files and folders.

use std::io::Seek;

use garboard_effect::{Code, FileKind, Metadata, OrCode, Result};

use crate::quote::{self, Script};
use crate::{Look, NodeShell, Seen};

impl NodeShell {
    /// Describes a path in one round trip. `None` is missing; a path that can't be reached is an error.
    pub async fn look(&self, path: &str, sudo: bool, look: Look) -> Result<Option<Seen>> {
        let seen = self.look_once(path, sudo, look).await?;
        // A file that grew, or one in /proc, can turn out too large only as it is read.
        match &seen {
            Some(Seen { metadata, sha256: None, .. }) if look.digest && metadata.kind == FileKind::File => {
                self.look_once(path, sudo, Look { content_up_to: None, ..look }).await
            }
            _ => Ok(seen),
        }
    }

    async fn look_once(&self, path: &str, sudo: bool, look: Look) -> Result<Option<Seen>> {
        let flag = |set: bool, text: &str| if set { text.to_owned() } else { String::new() };
        let limit = look.content_up_to.map(|limit| limit.min(1 << 40));
        let mut body = Script::default();
        body.code("look").words([
            quote::path(path)?,
            flag(look.follow, "-L"),
            flag(look.digest, "1"),
            limit.map(|limit| limit.to_string()).unwrap_or_default(),
            flag(look.resolve, "1"),
        ]);
        let room = usize::try_from(limit.unwrap_or(0)).unwrap_or(usize::MAX);
        let mut reply =
            self.ask(sudo, &body, room).await.map_err(|error| error.context(format!("reading {path}")))?;
        let Some(about) = reply.text("about") else { return Ok(None) };
        let mut metadata = metadata(&about, reply.text("target"))
            .ok_or_else(|| Code::Failed.with(format!("reading {path}: stat printed {about:?}")))?;
        let content = reply.take("content").filter(|content| content.len() <= room);
        // Files of /proc and /sys don't know their size.
        metadata.size = content.as_ref().map_or(metadata.size, |content| content.len() as u64);
        let sha256 = content.as_deref().filter(|_| look.digest).map(quote::sha256).or(reply.text("digest"));
        Ok(Some(Seen { metadata, sha256, content, resolved: reply.text("real") }))
    }

    /// The absolute path with symlinks resolved. Its end need not exist.
    pub async fn resolve(&self, path: &str, sudo: bool) -> Result<String> {
        let mut body = Script::default();
        body.code("resolve ")
            .word(quote::path(path)?)
            .code(r#" || fail failed "$_cause"; reply real "$_real""#);
        let reply =
            self.ask(sudo, &body, 0).await.map_err(|error| error.context(format!("resolving {path}")))?;
        Ok(reply.text("real").unwrap_or_default())
    }

    /// The names in a folder, sorted. `None` if it is missing.
    pub async fn entries(&self, path: &str, sudo: bool) -> Result<Option<Vec<String>>> {
        let mut body = Script::default();
        body.code("entries ").word(quote::path(path)?);
        let reply =
            self.ask(sudo, &body, 0).await.map_err(|error| error.context(format!("listing {path}")))?;
        Ok(reply.all("names").next().map(|names| {
            let mut names: Vec<_> = names.split_terminator('/').map(String::from).collect();
            names.sort();
            names
        }))
    }

    /// Streams a file into `into`, which holds all of it on success. A missing file is `not-found`.
    pub async fn download(&self, path: &str, sudo: bool, into: std::fs::File) -> Result<()> {
        let fetch = || async {
            let path = quote::path(path)?;
            let emptied =
                into.try_clone().and_then(|mut file| file.set_len(0).and(file.rewind()).map(|()| file));
            let into = emptied.or_code(Code::Failed, "writing the local file")?;
            let session = self.own_session(sudo).await?;
            let mut expected = session.expect(0, Some(into));
            session.send(
                Script::default().code(format!("begin {}; download ", expected.id)).word(path).code("; exit"),
            );
            session.greeting().await?;
            let about = expected.reply().await?.checked()?.text("about");
            about.map(drop).ok_or_else(|| Code::NotFound.with("there is no such file"))
        };
        self.despite_drops(fetch).await.map_err(|error| error.context(format!("downloading {path}")))
    }
}

/// `SIZE:MODE:UID:GID:OWNER:GROUP`, with the mode and kind in hex.
fn metadata(about: &str, target: Option<String>) -> Option<Metadata> {
    let [size, mode, uid, gid, owner, group] = about.lines().last()?.split(':').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let mode = u32::from_str_radix(mode, 16).ok()?;
    let kind = match mode & 0o170_000 {
        0o100_000 => FileKind::File,
        0o040_000 => FileKind::Directory,
        0o120_000 => FileKind::Symlink,
        _ => FileKind::Other,
    };
    let named = |name: &str, id: &str| if name == "UNKNOWN" { id } else { name }.to_owned();
    Some(Metadata {
        kind,
        size: size.parse().ok()?,
        mode: mode & 0o7777,
        owner: named(owner, uid),
        group: named(group, gid),
        uid: uid.parse().ok()?,
        gid: gid.parse().ok()?,
        target,
    })
}
