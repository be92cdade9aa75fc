//! Forgejo's API.

use garboard_sdk::{
    http::{Request, Response},
    prelude::*,
};

use crate::settings::{Forgejo, Repository};

pub struct Api<'a> {
    settings: &'a Forgejo,
    authority: Option<Vec<u8>>,
}

impl<'a> Api<'a> {
    pub fn new(settings: &'a Forgejo) -> Result<Self> {
        let read = |path| File::local(path).read_existing();
        Ok(Self { settings, authority: settings.ca_file.as_ref().map(read).transpose()? })
    }

    fn request(&self, method: &str, path: &str) -> Result<Request> {
        let url = format!("{}/api/v1/{path}", self.settings.url.trim_end_matches('/'));
        let request = if method == "GET" { http::get(url) } else { http::change(method, url) };
        let request = request.header("authorization", join!("token ", &self.settings.token)?);
        Ok(self.authority.iter().fold(request, |request, pem| request.trust(pem.as_slice())))
    }

    /// The path of one of the owner's repositories.
    pub fn repository(&self, name: &str) -> String {
        format!("repos/{}/{name}", self.settings.owner)
    }

    pub fn get_secret(&self, path: &str) -> Result<Secret> {
        self.request("GET", path)?.capture_secret().send()?.secret()
    }

    pub fn send(&self, method: &str, path: &str, body: &Json) -> Result<Response> {
        let response = self.request(method, path)?.json(body)?.send()?;
        response.check()?;
        Ok(response)
    }

    /// Every page. A server may give fewer items than asked for, so only an empty page is the end.
    pub fn list(&self, path: &str, filter: &str) -> Result<Vec<Json>> {
        let mut all = Vec::new();
        for page in 1..=1000 {
            let request = self.request("GET", &format!("{path}?{filter}limit=50&page={page}"))?;
            let items: Vec<Json> = request.send()?.json()?;
            if items.is_empty() {
                return Ok(all);
            }
            all.extend(items);
        }
        bail!(Code::Limit, "Forgejo's list of {path} has more than 1,000 pages")
    }

    /// The token's user.
    pub fn login(&self) -> Result<String> {
        let user: Json =
            self.request("GET", "user")?.send().and_then(|it| it.json()).context("log in to Forgejo")?;
        user["login"].as_str().map(String::from).context("Forgejo named no user for the token")
    }

    /// Only the status 404 is "no".
    pub fn has(&self, path: &str) -> Result<bool> {
        let response = self.request("GET", path)?.send()?;
        Ok(response.status()? != 404 && response.check().map(|_| true)?)
    }

    pub fn create(&self, repository: &Repository) -> Result<()> {
        let Repository { name, public, branch, .. } = repository;
        let owner = &self.settings.owner;
        let is_own = self.login()?.eq_ignore_ascii_case(owner);
        let path = if is_own { "user/repos".into() } else { format!("orgs/{owner}/repos") };
        let body = json!({ "name": name, "private": !public, "default_branch": branch, "auto_init": false });
        self.send("POST", &path, &body).map(drop).with_context(|| format!("make {owner}/{name}"))
    }
}
