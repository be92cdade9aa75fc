//! Logging a node in, and converging the settings of one that is.

use std::collections::BTreeSet;

use garboard_cluster::sh;
use garboard_sdk::{prelude::*, systemd::explained};
use ipnet::IpNet;

use crate::{
    Settings,
    client::{self, Prefs},
    survey::Survey,
};

pub fn auth_key<'a>(node: &Node, settings: &'a Settings) -> Result<&'a Secret> {
    let problem = || format!("{} is not logged in, so it needs `auth_key: {{ secret: NAME }}`", node.name);
    settings.auth_key.as_ref().ok_or_else(|| Error::in_settings("/auth_key", problem()))
}

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    if run::is_plan() {
        let survey = Survey::of(node)?;
        if !(survey.is_installed() && survey.says("daemon active")) {
            ensure!(!survey.says("has state"), Code::Withheld, "the login is known once tailscaled runs");
            return log_in(node, settings, &Prefs::default());
        }
    }
    match client::state(node, settings)?.as_str() {
        "NeedsLogin" => return log_in(node, settings, &Prefs::of(node)?),
        "Stopped" => {
            // With any flag at all, `up` wants every setting to be repeated.
            let resumed = node.change(["tailscale", "up"]).sudo().timeout(settings.timeout).run();
            explained(node, "tailscaled", resumed)?;
        }
        "Running" => {}
        "NeedsMachineAuth" => return Err(awaits_approval(node)),
        other => bail!("tailscaled is in the state {other}; see `tailscale status` on {}", node.name),
    }
    converge(node, settings, &Prefs::of(node)?)
}

fn awaits_approval(node: &Node) -> Error {
    Code::Waiting.with(format!("approve {} in the tailnet's admin console, then apply again", node.name))
}

fn routes_flag(routes: &BTreeSet<IpNet>) -> String {
    format!("--advertise-routes={}", routes.iter().map(IpNet::to_string).collect::<Vec<_>>().join(","))
}

/// On a node whose key has expired, `up` refuses to drop a setting that it is not given. The common
/// ones are repeated here, and for any other its refusal stands: `--reset` would lose them.
fn log_in(node: &Node, settings: &Settings, old: &Prefs) -> Result<()> {
    let is_new = old.control_url.is_empty();
    let server = settings.login_server.as_ref().or((!is_new).then_some(&old.control_url));
    let tags = Some(&settings.tags).filter(|tags| !tags.is_empty()).or(old.advertise_tags.as_ref());
    let routes = settings.routes()?.unwrap_or_else(|| old.subnets());
    let hostname = settings.hostname.clone().unwrap_or_else(|| node.name.replace('_', "-"));
    let flags = [
        Some(format!("--hostname={hostname}")),
        Some(format!("--accept-routes={}", settings.accept_routes.unwrap_or(old.route_all))),
        Some(format!("--accept-dns={}", settings.accept_dns.unwrap_or(is_new || old.corp_dns))),
        Some(routes_flag(&routes)),
        server.map(|url| format!("--login-server={}", url.trim_end_matches('/'))),
        tags.map(|tags| format!("--advertise-tags={}", tags.join(","))),
        old.is_exit_node().then(|| "--advertise-exit-node".into()),
        old.run_ssh.then(|| "--ssh".into()),
        old.shields_up.then(|| "--shields-up".into()),
        Some(format!("--timeout={}s", settings.timeout.0.as_secs().max(1))),
    ];
    let up = node.change_sh(sh!("login.sh")).args(flags.into_iter().flatten()).sudo().label("tailscale up");
    let output = up.scratch_file("AUTH_KEY_FILE", auth_key(node, settings)?).output()?;
    if output.check().is_err() && client::state(node, settings).is_ok_and(|state| state == "NeedsMachineAuth")
    {
        return Err(awaits_approval(node));
    }
    explained(node, "tailscaled", output.check().map(drop))
}

/// `set` changes only what it is given, and keeps an exit node one.
fn converge(node: &Node, settings: &Settings, prefs: &Prefs) -> Result<()> {
    let server = prefs.control_url.trim_end_matches('/');
    if settings.login_server.as_ref().is_some_and(|wanted| wanted.trim_end_matches('/') != server) {
        report::warn(format!("it stays logged in to {server}; to move it, run `tailscale logout` there"));
    }
    let switch =
        |flag, wanted: Option<bool>, now| wanted.filter(|on| *on != now).map(|on| format!("--{flag}={on}"));
    let flags = [
        switch("accept-routes", settings.accept_routes, prefs.route_all),
        switch("accept-dns", settings.accept_dns, prefs.corp_dns),
        settings.routes()?.filter(|routes| *routes != prefs.subnets()).as_ref().map(routes_flag),
    ];
    if flags.iter().any(Option::is_some) {
        node.change(["tailscale", "set"]).args(flags.into_iter().flatten()).sudo().run()?;
    }
    Ok(())
}
