//! Servers that tests of several topics need.

use std::{net::Ipv4Addr, time::Duration};

use garboard_bed::{
    api_server::ApiServer,
    certificates::Authority,
    http_server::{HttpServer, Reply},
    relay::Relay,
};
use serde_json::json;

use super::Project;

/// The `kubernetes` of an environment whose cluster is the shared API server.
pub fn shared_cluster() -> String {
    format!("kubernetes: {{ kubeconfig: {} }}", json!(ApiServer::shared().kubeconfig_path()))
}

/// Another URL of the shared API server, behind a relay that counts its connections.
pub fn other_address() -> (Relay, String) {
    let relay =
        Relay::start((Ipv4Addr::LOCALHOST, ApiServer::shared().port()).into(), Duration::ZERO).unwrap();
    let url = format!("https://{}", relay.socket_addr());
    (relay, url)
}

impl Project {
    /// Two TLS servers that give these answers. The second wants a client's certificate. `ca.pem`,
    /// `client.pem` and `client.key` are left in `folder`.
    pub fn tls_servers(&self, folder: &str, [open, mutual]: [&'static str; 2]) -> [HttpServer; 2] {
        let authority = Authority::new().unwrap();
        let (server, client) = (authority.server().unwrap(), authority.client("tester", "testers").unwrap());
        self.write(&format!("{folder}/ca.pem"), authority.pem());
        self.write(&format!("{folder}/client.pem"), client.certificate);
        self.write(&format!("{folder}/client.key"), client.key);
        [(None, open), (Some(&authority), mutual)].map(|(clients, answer)| {
            HttpServer::start_tls(&server, clients, move |_| Reply::ok(answer)).unwrap()
        })
    }
}
