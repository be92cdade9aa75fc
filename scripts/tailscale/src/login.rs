//! Logging a node in, and converging the settings of one that is.

use std::collections::BTreeSet;

use garboard_cluster::sh;
use garboard_sdk::{prelude::*, systemd::explained};
use ipnet::IpNet;

use crate::{
    Settings,
    client::{self, Prefs, Route, Status},
    networks::Networks,
    survey::Survey,
};

pub fn auth_key<'a>(node: &Node, settings: &'a Settings) -> Result<&'a Secret> {
    let problem = || format!("{} is not logged in, so it needs `auth_key: {{ secret: NAME }}`", node.name);
    settings.auth_key.as_ref().ok_or_else(|| Error::in_settings("/auth_key", problem()))
}

/// Only a logout moves a node to another server, and that may cut it off.
pub fn refuse_other_server(node: &Node, settings: &Settings, prefs: &Prefs) -> Result<()> {
    // Tailscale's own server has two names.
    let plain = |url: &str| {
        url.trim_end_matches('/').replace("//login.tailscale.com", "//controlplane.tailscale.com")
    };
    ensure!(
        prefs.is_new()
            || settings.login_server.as_deref().is_none_or(|url| plain(url) == plain(&prefs.control_url)),
        "{} is logged in to {}, not to `login_server`; set that, or run `tailscale logout` there to move it",
        node.name,
        prefs.control_url
    );
    Ok(())
}

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    if run::is_plan() {
        let survey = Survey::of(node)?;
        if !survey.is_running() {
            ensure!(!survey.says("has state"), Code::Withheld, "the login is known once tailscaled runs");
            return converge(node, settings, &log_in(node, settings, Prefs::default())?);
        }
    }
    let (state, mut prefs) = (client::state(node, settings)?, Prefs::of(node)?);
    if state == "NeedsLogin" {
        prefs = log_in(node, settings, prefs)?;
    } else {
        refuse_other_server(node, settings, &prefs)?;
    }
    if state == "Stopped" {
        // With any flag at all, `up` wants every setting to be repeated.
        let resumed = node.change(["tailscale", "up"]).sudo().timeout(settings.timeout).run();
        explained(node, "tailscaled", resumed)?;
    }
    let is_only_planned = run::is_plan() && matches!(state.as_str(), "NeedsLogin" | "Stopped");
    if state != "Running" && !is_only_planned {
        client::require_running(node, settings)?;
    }
    converge(node, settings, &prefs)
}

fn routes_flag(routes: &BTreeSet<IpNet>) -> String {
    format!("--advertise-routes={}", routes.iter().map(IpNet::to_string).collect::<Vec<_>>().join(","))
}

/// On a node whose key has expired, `up` refuses to drop a setting that it is not given. The common
/// ones are repeated here, and for any other its refusal stands: `--reset` would lose them.
///
/// It turns on neither routes nor DNS: `converge` does, once the peers can be seen. Returns the new settings.
fn log_in(node: &Node, settings: &Settings, old: Prefs) -> Result<Prefs> {
    let is_new = old.is_new();
    let route_all = old.route_all && !is_new && settings.accept_routes != Some(false);
    let corp_dns = old.corp_dns && !is_new && settings.accept_dns != Some(false);
    let server = settings.login_server.as_ref().or((!is_new).then_some(&old.control_url));
    let tags = Some(&settings.tags).filter(|tags| !tags.is_empty()).or(old.advertise_tags.as_ref());
    let routes = settings.routes()?.unwrap_or_else(|| old.subnets());
    let hostname = settings.hostname.clone().unwrap_or_else(|| node.name.replace('_', "-"));
    let flags = [
        Some(format!("--hostname={hostname}")),
        Some(format!("--accept-routes={route_all}")),
        Some(format!("--accept-dns={corp_dns}")),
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
    let awaits_approval = || client::state(node, settings).is_ok_and(|state| state == "NeedsMachineAuth");
    if output.check().is_err() && !awaits_approval() {
        explained(node, "tailscaled", output.check().map(drop))?;
    }
    let advertise_routes = Some(routes.iter().map(IpNet::to_string).collect());
    Ok(Prefs { route_all, corp_dns, advertise_routes, ..old })
}

fn differences(settings: &Settings, prefs: &Prefs) -> Result<Vec<String>> {
    let switch =
        |flag, wanted: Option<bool>, now| wanted.filter(|on| *on != now).map(|on| format!("--{flag}={on}"));
    let flags = [
        switch("accept-routes", settings.accept_routes, prefs.route_all),
        switch("accept-dns", settings.accept_dns, prefs.corp_dns),
        settings.routes()?.filter(|routes| *routes != prefs.subnets()).as_ref().map(routes_flag),
    ];
    Ok(flags.into_iter().flatten().collect())
}

/// `set` changes only what it is given, and keeps an exit node one.
fn converge(node: &Node, settings: &Settings, prefs: &Prefs) -> Result<()> {
    let flags = differences(settings, prefs)?;
    if flags.is_empty() {
        return Ok(());
    }
    if settings.accept_routes == Some(true) && !prefs.route_all && !run::is_plan() {
        refuse_peer_routes(node, settings, prefs)?;
    }
    // Other routes or another resolver can cut a node off.
    if flags.iter().any(|flag| flag.starts_with("--accept-")) {
        care::disrupt(node)?;
    }
    if node.change(["tailscale", "set"]).args(flags).sudo().run()?.is_withheld() {
        return Ok(());
    }
    let left = differences(settings, &Prefs::of(node)?)?.join(" ");
    ensure!(
        left.is_empty(),
        "tailscaled on {} has not taken {left}; does a system policy set it?",
        node.name
    );
    Ok(())
}

/// `check-routes` could not see them if the node was not logged in then.
fn refuse_peer_routes(node: &Node, settings: &Settings, prefs: &Prefs) -> Result<()> {
    let mut routes = Status::with_peers(node)?.peer_routes();
    if routes.is_empty() {
        return Ok(());
    }
    let own = settings.routes()?.unwrap_or_else(|| prefs.subnets());
    routes.extend(own.into_iter().map(|range| Route { range, router: node.name.clone() }));
    Networks::of(node, settings)?.refuse_capture(&routes)
}
