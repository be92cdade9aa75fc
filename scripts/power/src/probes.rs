//! The stage `probes`.

use garboard_cluster::problems::Problems;
use garboard_sdk::{prelude::*, syntax::url_fault};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Probes")]
pub struct Settings {
    /// Each passes with 2xx, 3xx, 401 or 403, after its redirects. Blank ones are skipped.
    pub urls: Vec<Option<String>>,
    /// For all of them to pass.
    pub timeout: TimeSpan,
    /// The pause between rounds.
    pub interval: TimeSpan,
    /// For one request.
    pub request_timeout: TimeSpan,
    /// The node to ask from [this machine].
    #[schemars(extend("x-selects" = "node"))]
    pub via: Option<String>,
    /// A local file of PEM certificates, trusted in place of the system's.
    pub ca: Option<String>,
    /// Accepts any server certificate.
    pub insecure: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let [timeout, interval, request_timeout] = [240, 5, 12].map(|seconds| secs(seconds).into());
        Self { urls: Vec::new(), timeout, interval, request_timeout, via: None, ca: None, insecure: false }
    }
}

impl Settings {
    fn urls(&self) -> impl Iterator<Item = (usize, &str)> {
        let written = self.urls.iter().map(|url| url.as_deref().unwrap_or_default().trim());
        written.enumerate().filter(|(_, url)| !url.is_empty())
    }
}

pub fn check(settings: &Settings, nodes: &[Node], problems: &mut Problems) {
    for (index, url) in settings.urls() {
        if let Some(fault) = url_fault(&url.to_lowercase(), &["http", "https"]) {
            problems.add(&format!("/probes/urls/{index}"), fault);
        }
    }
    if let Some(via) = settings.via.as_ref().filter(|_| !run::nodes_are_pending())
        && nodes.iter().all(|node| node.name != *via)
    {
        problems.add("/probes/via", format!("there is no node `{via}` to probe from"));
    }
}

pub fn run(all: &crate::Settings) -> Result<()> {
    let settings = &all.probes;
    let via = settings.via.as_deref().map(inventory::first).transpose()?;
    let ca = settings.ca.as_ref().map(|path| File::local(path).read_existing()).transpose()?;
    let ask = |url: &str| {
        let mut request = http::get(url).follow_redirects().discard_body().timeout(settings.request_timeout);
        request = via.iter().fold(request, http::Request::via);
        request = ca.iter().fold(request, |request, ca| request.trust(ca));
        if settings.insecure { request.insecure() } else { request }.start()
    };
    let mut left: Vec<_> = settings.urls().map(|(_, url)| url).collect();
    let count = left.len() as u64;
    Wait::new("the probes to pass", settings.timeout).every(settings.interval).until(|| {
        let asked: Vec<_> = left.drain(..).map(|url| (url, ask(url))).collect();
        let mut failures = Vec::new();
        for (url, exchange) in asked {
            let why = match exchange.wait().and_then(|response| response.status()) {
                Ok(200..=399 | 401 | 403) => continue,
                Ok(status) => format!("status {status}"),
                Err(error) if matches!(error.code, Code::Denied | Code::Invalid | Code::Stopped) => {
                    return Err(error);
                }
                Err(error) => error.message,
            };
            failures.push(if why.contains(url) { why } else { format!("{url}: {why}") });
            left.push(url);
        }
        report::progress(count - left.len() as u64, count);
        Ok(Look::when(left.is_empty(), failures.join("; ")))
    })
}
