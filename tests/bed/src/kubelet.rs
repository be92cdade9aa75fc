//! A stand-in kubelet behind the real API server. It speaks the WebSocket protocols of exec and
//! port-forward, and every pod's log is one line.

use anyhow::Result;
use serde_json::json;
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

use crate::api_server::ApiServer;
use crate::http_server::{HttpServer, Reply, Stream};

/// For the API server, which would otherwise speak SPDY to the kubelet.
pub const SERVER_FLAGS: &[&str] = &["--feature-gates=TranslateStreamCloseWebsocketRequests=false"];

/// What a client asks of a pod.
pub enum Session {
    Exec { argv: Vec<String>, has_input: bool },
    Forward(u16),
}

/// Each message starts with the number of its channel. A client that has gone is no error.
pub struct Channels<'a>(WebSocket<&'a mut dyn Stream>);

impl Channels<'_> {
    pub fn send(&mut self, channel: u8, bytes: impl AsRef<[u8]>) {
        let _ = self.0.send(Message::binary([&[channel], bytes.as_ref()].concat()));
    }

    pub fn receive(&mut self) -> Vec<u8> {
        self.0.read().map(|message| message.into_data().into()).unwrap_or_default()
    }

    /// All of a command's input.
    pub fn input(&mut self) -> Vec<u8> {
        let mut input = Vec::new();
        while let [0, bytes @ ..] = &self.receive()[..] {
            input.extend_from_slice(bytes);
        }
        input
    }

    /// Reports a command's exit status.
    pub fn exit(&mut self, status: i32) {
        let details = json!({ "causes": [{ "reason": "ExitCode", "message": status.to_string() }] });
        let end = match status {
            0 => json!({ "status": "Success" }),
            _ => json!({ "status": "Failure", "details": details }),
        };
        self.send(3, end.to_string());
    }
}

/// Registers a node of this name, whose pods are served by `serve`.
pub fn start(
    server: &ApiServer,
    node: &str,
    serve: impl Fn(&mut Channels, Session) + Clone + Send + Sync + 'static,
) -> Result<HttpServer> {
    let kubelet = HttpServer::start_tls(&server.authority().server()?, None, move |request| {
        let Some(key) = request.header("sec-websocket-key") else { return Reply::ok("a line\n") };
        let head = format!(
            "HTTP/1.1 101 Switching Protocols\r\nconnection: Upgrade\r\nupgrade: websocket\r\n\
             sec-websocket-protocol: v5.channel.k8s.io\r\nsec-websocket-accept: {}\r\n\r\n",
            derive_accept_key(key.as_bytes())
        );
        let query = request.target.split_once('?').unwrap_or_default().1;
        let values = |wanted: &str| -> Vec<String> {
            let pairs = url::form_urlencoded::parse(query.as_bytes());
            pairs.filter(|(name, _)| name == wanted).map(|(_, value)| value.into()).collect()
        };
        let session = match values("port").first().and_then(|port| port.parse().ok()) {
            Some(port) => Session::Forward(port),
            None => Session::Exec { argv: values("command"), has_input: !values("input").is_empty() },
        };
        let serve = serve.clone();
        Reply::raw(move |stream| {
            stream.write_all(head.as_bytes())?;
            let mut channels = Channels(WebSocket::from_raw_socket(stream, Role::Server, None));
            serve(&mut channels, session);
            channels.0.close(None).map_err(std::io::Error::other)
        })
    })?;
    server.add_node(node, kubelet.port())?;
    Ok(kubelet)
}
