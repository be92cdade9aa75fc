//! A command in a pod, with the same bounds on its output as one on a node.

use garboard_effect::{Code, Result, TAIL_BYTES};
use garboard_net::Cluster;
use garboard_shell::{Exit, Invocation, Stream};
use parking_lot::Mutex;

pub async fn run(
    cluster: &Cluster,
    namespace: &str,
    pod: &str,
    container: Option<&str>,
    invocation: Invocation,
) -> Result<Exit> {
    let exit = Mutex::new(Exit::default());
    let on_output = |is_stderr: bool, bytes: &[u8]| {
        invocation
            .on_output
            .iter()
            .for_each(|show| show(if is_stderr { Stream::Stderr } else { Stream::Stdout }, bytes));
        let exit = &mut *exit.lock();
        let (kept, was_cut, limit) = match is_stderr {
            true => (&mut exit.stderr, &mut exit.stderr_cut, TAIL_BYTES),
            false => (&mut exit.stdout, &mut exit.stdout_cut, invocation.stdout_limit.unwrap_or(TAIL_BYTES)),
        };
        kept.extend_from_slice(bytes);
        if kept.len() > limit {
            kept.drain(..kept.len().saturating_sub(TAIL_BYTES));
            *was_cut = true;
        }
    };
    let running =
        cluster.exec(namespace, pod, container, &invocation.argv, invocation.stdin.clone(), &on_output);
    // Kubernetes has no way to end a command in a pod, so a late one may still be running.
    let late = |_| {
        Code::Unknown
            .with(format!("the command in {namespace}/{pod} did not end in time, and may still be running"))
    };
    let status = tokio::time::timeout(invocation.timeout.unwrap_or(std::time::Duration::MAX), running)
        .await
        .map_err(late)??;
    let exit = std::mem::take(&mut *exit.lock());
    match invocation.stdout_limit {
        Some(limit) if exit.stdout_cut => Err(Code::Limit
            .with(format!("the command printed more than {limit} bytes; raise `limits: {{ output }}`"))),
        _ => Ok(Exit { status, ..exit }),
    }
}
