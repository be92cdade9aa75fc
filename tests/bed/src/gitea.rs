//! A real Gitea on loopback, with one user. Its lists have two items to a page, so that paging shows.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::daemons::Daemons;
use crate::http_server::{Reply, Request};
use crate::tools;

pub const USER: &str = "robot";
const PASSWORD: &str = "open-sesame";
/// Gitea refuses to run as root, so root starts it as `nobody`.
const NOBODY: u32 = 65534;

const START: &str = r#"
./gitea --config app.ini migrate &&
./gitea --config app.ini admin user create --username "$1" --password "$2" --email "$1@example.com" \
    --must-change-password=false &&
exec ./gitea --config app.ini web
"#;

/// It stops when this process ends.
pub struct Gitea {
    daemons: Daemons,
    port: u16,
}

impl Gitea {
    /// One server for a whole test binary. Tests keep apart by using their own organisations.
    pub fn shared() -> &'static Self {
        // Another program may take the port before Gitea does.
        static SHARED: LazyLock<Result<Gitea>> = LazyLock::new(|| Gitea::start().or_else(|_| Gitea::start()));
        SHARED.as_ref().unwrap_or_else(|error| panic!("Gitea didn't start: {error:#}"))
    }

    fn start() -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut daemons = Daemons::new()?;
        let folder = daemons.folder().to_owned();
        let home = folder.display();
        let config = format!(
            "WORK_PATH = {home}
             [server]
             HTTP_ADDR = 127.0.0.1
             HTTP_PORT = {port}
             ROOT_URL = http://127.0.0.1:{port}/
             DISABLE_SSH = true
             OFFLINE_MODE = true
             [database]
             DB_TYPE = sqlite3
             SQLITE_JOURNAL_MODE = WAL
             SQLITE_TIMEOUT = 60000
             [repository]
             ROOT = {home}/repositories
             [security]
             INSTALL_LOCK = true
             [api]
             MAX_RESPONSE_ITEMS = 2
             [webhook]
             ALLOWED_HOST_LIST = loopback
             [queue]
             TYPE = channel
             [indexer]
             ISSUE_INDEXER_TYPE = db
             [oauth2]
             ENABLED = false
             [actions]
             ENABLED = false
             [cron.update_checker]
             ENABLED = false
             [log]
             LEVEL = Warn"
        );
        fs::write(folder.join("app.ini"), config)?;
        // Git's hooks run it too, and another user may not reach the cache.
        let program = fs::canonicalize(tools::find("gitea")?)?;
        fs::hard_link(&program, folder.join("gitea"))
            .or_else(|_| fs::copy(&program, folder.join("gitea")).map(drop))?;

        let mut words =
            vec![format!("HOME={home}"), format!("PATH={}", std::env::var("PATH")?), "USER=git".into()];
        if rustix::process::geteuid().is_root() {
            for path in [folder.clone(), folder.join("app.ini")] {
                std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY))?;
            }
            words.extend(
                format!("setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups")
                    .split(' ')
                    .map(String::from),
            );
        }
        words.extend(["sh", "-c", START, "gitea", USER, PASSWORD].map(String::from));
        daemons.start("env", words)?;
        daemons.wait_until("env", |_| TcpStream::connect(("127.0.0.1", port)).is_ok())?;
        Ok(Self { daemons, port })
    }

    /// With the user's login in it.
    pub fn clone_url(&self, owner: &str, name: &str) -> String {
        format!("http://{USER}:{PASSWORD}@127.0.0.1:{}/{owner}/{name}.git", self.port)
    }

    /// Where it keeps a repository. Only for reading.
    pub fn git_dir(&self, owner: &str, name: &str) -> PathBuf {
        self.daemons.folder().join(format!("repositories/{owner}/{name}.git"))
    }

    /// Passes a request on, as a proxy does.
    pub fn forward(&self, request: &Request) -> Result<Reply> {
        let is_end_to_end =
            |name: &str| !["connection", "content-length"].contains(&name.to_lowercase().as_str());
        let headers = request.headers.iter().filter(|(name, _)| is_end_to_end(name));
        let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let Request { method, target, body, .. } = request;
        // With HTTP/1.0, the answer is not in chunks, and ends with the connection.
        let head = format!("{method} {target} HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n", body.len());
        let (mut socket, mut answer) = (TcpStream::connect(("127.0.0.1", self.port))?, Vec::new());
        socket.write_all(&[head.as_bytes(), body].concat())?;
        socket.read_to_end(&mut answer)?;
        let end = answer.windows(4).position(|it| it == b"\r\n\r\n").context("Gitea's answer has no head")?;
        let head = str::from_utf8(&answer[..end])?;
        let status = head.split(' ').nth(1).context("Gitea's answer has no status")?.parse()?;
        let headers =
            head.lines().filter_map(|line| line.split_once(": ")).filter(|(name, _)| is_end_to_end(name));
        Ok(headers.fold(Reply::status(status, &answer[end + 4..]), |reply, (name, value)| {
            reply.header(name, value)
        }))
    }

    /// A request to the API, as the user. Any status but success is an error.
    pub fn api(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")));
        let headers =
            vec![("authorization".into(), login), ("content-type".into(), "application/json".into())];
        let (target, body) = (format!("/api/v1/{path}"), body.to_string().into_bytes());
        let Reply::Whole { status, body, .. } =
            self.forward(&Request { method: method.into(), target, headers, body })?
        else {
            anyhow::bail!("Gitea gave no whole answer")
        };
        ensure!(status < 300, "{method} {path}: {status} {}", String::from_utf8_lossy(&body));
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }

    /// A new access token of the user.
    pub fn token(&self, name: &str, scopes: &[&str]) -> Result<String> {
        let made =
            self.api("POST", &format!("users/{USER}/tokens"), &json!({ "name": name, "scopes": scopes }))?;
        made["sha1"].as_str().map(String::from).context("Gitea gave no token")
    }
}
