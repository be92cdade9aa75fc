//! Streams into a pod: commands and forwarded ports.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::{BoxFuture, Fuse, FutureExt};
use garboard_effect::{ByteStream, Code, Dialer, Error, OrCode, Result};
use http::{Request, Response};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use kube::api::{Api, AttachParams, Portforwarder};
use kube::client::Body;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream, ReadBuf, ReadHalf};
use url::form_urlencoded::byte_serialize;

use super::{Cluster, PATH_LIMIT};
use crate::{answer, failure};

const CHUNK: usize = 32 * 1024;
const REFUSAL_LIMIT: usize = 1 << 20;

type OnOutput<'a> = &'a (dyn Fn(bool, &[u8]) + Send + Sync);

impl Cluster {
    /// Runs a command, and returns its exit status. `on_output` is told whether the bytes are from stderr.
    /// Only the start is limited in time. Dropping the future hangs up, which need not stop the command.
    pub async fn exec(
        &self,
        namespace: &str,
        pod: &str,
        container: Option<&str>,
        argv: &[String],
        stdin: Option<Vec<u8>>,
        on_output: OnOutput<'_>,
    ) -> Result<i32> {
        let pods = self.pods(namespace, pod, container)?;
        if argv.is_empty() {
            return Err(Code::Invalid.with("a pod's command is empty"));
        }
        let encoded =
            |word: &String| "&command=".len() + byte_serialize(word.as_bytes()).map(str::len).sum::<usize>();
        if argv.iter().map(encoded).sum::<usize>() > PATH_LIMIT {
            let message =
                format!("a pod's command is over {PATH_LIMIT} bytes as a URL: pass long text on stdin");
            return Err(Code::Limit.with(message));
        }
        let stdin = stdin.filter(|bytes| !bytes.is_empty());
        let mut options = AttachParams::default().stdin(stdin.is_some());
        options = options.max_stdin_buf_size(CHUNK).max_stdout_buf_size(CHUNK).max_stderr_buf_size(CHUNK);
        options.container = container.map(Into::into);

        let run = async {
            let mut process = pods.exec(pod, argv.to_vec(), &options).await.map_err(explain)?;
            let input = process.stdin().zip(stdin);
            let feed = async {
                // A command may end without reading its input, so only its output ends the exchange.
                if let Some((mut pipe, bytes)) = input {
                    let _ = pipe.write_all(&bytes).await;
                    let _ = pipe.shutdown().await;
                }
                std::future::pending().await
            };
            let (stdout, stderr) = (process.stdout(), process.stderr());
            let output = futures::future::join(pass(stdout, false, on_output), pass(stderr, true, on_output));
            tokio::select! {
                () = feed => {}
                _ = output => {}
            }
            match process.take_status() {
                Some(status) => exit_status(status.await),
                None => exit_status(None),
            }
        };
        run.await.map_err(|error| error.context(format_args!("pod {namespace}/{pod}")))
    }

    /// Dials ports inside the pod, whatever host it is asked for.
    pub fn pod_dialer(&self, namespace: &str, pod: &str) -> Arc<dyn Dialer> {
        Arc::new(PodDialer { cluster: self.clone(), namespace: namespace.into(), pod: pod.into() })
    }

    fn pods(&self, namespace: &str, pod: &str, container: Option<&str>) -> Result<Api<Pod>> {
        for name in [namespace, pod].into_iter().chain(container) {
            let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
            if name.len() > 253 || !name.starts_with(char::is_alphanumeric) || !name.chars().all(allowed) {
                return Err(Code::Invalid.with(format!("{name:?} is not a Kubernetes name")));
            }
        }
        let cluster = self.clone();
        let service = tower::service_fn(move |request| cluster.clone().upgrade(request));
        Ok(Api::namespaced(kube::Client::new(service, namespace), namespace))
    }

    /// Carries the kube crate's request for a WebSocket.
    async fn upgrade(self, asked: Request<Body>) -> Result<Response<Body>> {
        let headers = asked.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let mut request = answer::request(asked.method().as_str(), headers, Vec::new())?.map(Bytes::from);
        *request.uri_mut() = asked.into_parts().0.uri;
        let reply = self.send(request, REFUSAL_LIMIT).await?;
        let mut response = Response::builder().status(reply.answer.status);
        for (name, value) in reply.answer.headers {
            response = response.header(name, value);
        }
        if let Some(upgrade) = reply.upgrade {
            response = response.extension(upgrade);
        }
        response.body(reply.answer.body.into()).or_code(Code::Unknown, "reading the API server's answer")
    }
}

/// Why a stream didn't open.
fn explain(error: kube::Error) -> Error {
    if let kube::Error::Api(status) = error {
        let code = match status.code {
            400 | 422 => Code::Invalid,
            401 | 403 => Code::Denied,
            404 => Code::NotFound,
            429 => Code::Busy,
            _ => Code::Failed,
        };
        return code.with(status.message.clone());
    }
    failure::find::<Error>(&error).cloned().unwrap_or_else(|| failure::lost(&error))
}

async fn pass(pipe: Option<impl AsyncRead + Unpin>, is_stderr: bool, on_output: OnOutput<'_>) {
    let Some(mut pipe) = pipe else { return };
    let mut chunk = Vec::with_capacity(CHUNK);
    while let Ok(1..) = pipe.read_buf(&mut chunk).await {
        on_output(is_stderr, &chunk);
        chunk.clear();
    }
}

fn exit_status(status: Option<Status>) -> Result<i32> {
    let status =
        status.ok_or_else(|| Code::Unknown.with("the connection ended before the command's status came"))?;
    if status.status.as_deref() == Some("Success") {
        return Ok(0);
    }
    let causes = status.details.and_then(|details| details.causes).unwrap_or_default();
    let exit = causes.into_iter().find(|cause| cause.reason.as_deref() == Some("ExitCode"));
    let exit = exit.and_then(|cause| cause.message?.parse().ok());
    // Without an exit status, a command that never started looks like one whose stream broke.
    exit.ok_or_else(|| {
        Code::Unknown.with(status.message.unwrap_or_else(|| "the command gave no status".into()))
    })
}

struct PodDialer {
    cluster: Cluster,
    namespace: String,
    pod: String,
}

#[async_trait]
impl Dialer for PodDialer {
    async fn dial(&self, _host: &str, port: u16) -> Result<Box<dyn ByteStream>> {
        let Self { cluster, namespace, pod } = self;
        let unreachable = |cause: &str| -> Error {
            Code::Unreachable.with(format!("can't forward port {port} of pod {namespace}/{pod}: {cause}"))
        };
        let pods = cluster.pods(namespace, pod, None)?;
        let opened = pods.portforward(pod, &[port]).await;
        let mut forwarder = opened.map_err(|error| unreachable(&explain(error).message))?;
        let ends = forwarder.take_stream(port).zip(forwarder.take_error(port));
        let (stream, failure) = ends.ok_or_else(|| unreachable("the API server gave no stream"))?;
        let (stream, writer) = tokio::io::split(stream);
        let reader = Forwarded { stream, failure: failure.boxed().fuse(), forwarder };
        Ok(Box::new(tokio::io::join(reader, writer)))
    }
}

/// What a forwarded port sends. The kubelet reports a failure on a stream of its own; here it fails the next read.
struct Forwarded {
    stream: ReadHalf<DuplexStream>,
    failure: Fuse<BoxFuture<'static, Option<String>>>,
    forwarder: Portforwarder,
}

impl Drop for Forwarded {
    fn drop(&mut self) {
        self.forwarder.abort();
    }
}

impl AsyncRead for Forwarded {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let read = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if buffer.filled().len() == before
            && let Poll::Ready(Some(message)) = self.failure.poll_unpin(cx)
        {
            let refused = message.contains("connection refused");
            let kind = if refused { io::ErrorKind::ConnectionRefused } else { io::ErrorKind::Other };
            return Poll::Ready(Err(io::Error::new(kind, message)));
        }
        read
    }
}
