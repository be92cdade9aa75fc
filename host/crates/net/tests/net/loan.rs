use std::fs;
use std::os::unix::fs::PermissionsExt;

use garboard_bed::certificates::INNER_NAME;
use garboard_bed::tools;
use garboard_net::{Cluster, Loan};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::process::Command;

use crate::support::{api_server, direct, inline, kubeconfig, tunnelled};

pub async fn borrow(loan: &Loan, program: &str, arguments: &str) -> String {
    let home = tempfile::tempdir().unwrap();
    let mut command = Command::new(tools::find(program).unwrap());
    command.args(arguments.split(' ')).env_clear().env("HOME", home.path()).env("KUBECONFIG", loan.path());
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn contents(loan: &Loan) -> Value {
    serde_json::from_slice(&fs::read(loan.path()).unwrap()).unwrap()
}

#[tokio::test]
async fn kubectl_and_helm_go_through_the_tunnel_until_the_loan_ends() {
    let (cluster, tunnel) = tunnelled().await;
    let loan = cluster.lend().await.unwrap();
    let path = loan.path().to_owned();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    let lent = contents(&loan)["clusters"][0]["cluster"].clone();
    assert_eq!(lent["tls-server-name"], INNER_NAME);
    let address = lent["server"].as_str().unwrap().trim_start_matches("https://");
    let mut lingering = TcpStream::connect(address).await.unwrap();

    borrow(&loan, "kubectl", "create configmap lent --from-literal=by=kubectl").await;
    assert_eq!(api_server().get(&["configmap", "lent"]).unwrap()["data"]["by"], "kubectl");
    let dials = tunnel.dials().len();
    assert_eq!(borrow(&loan, "helm", "list --output json").await.trim(), "[]");
    assert!(dials >= 2 && tunnel.dials().len() > dials);

    drop(loan);
    assert!(!path.exists());
    assert_eq!(lingering.read(&mut [0]).await.unwrap_or(0), 0);
}

#[tokio::test]
async fn without_a_tunnel_the_loan_names_the_server_itself() {
    let loan = direct().await.lend().await.unwrap();
    assert_eq!(contents(&loan)["clusters"][0]["cluster"]["server"], api_server().url());
    assert_eq!(borrow(&loan, "kubectl", "get --raw /livez").await, "ok");
}

#[tokio::test]
async fn a_guests_unknown_keys_and_other_users_are_not_lent() {
    let cluster = json!({ "server": "http://inner.test", "Proxy-URL": "http://inner.test" });
    let mut text = kubeconfig(cluster, json!({ "token": "t", "Exec": { "command": "true" } }));
    text["users"].as_array_mut().unwrap().push(json!({ "name": "other", "user": { "token": "other" } }));
    let lent = contents(&Cluster::connect(inline(text)).await.unwrap().lend().await.unwrap());
    assert_eq!(lent["clusters"][0]["cluster"], json!({ "server": "http://inner.test" }));
    assert_eq!(lent["users"], json!([{ "name": "garboard", "user": { "token": "t" } }]));
}
