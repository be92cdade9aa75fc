//! The secrets of a cluster's connection, gathered for the redactor.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::AuthInfo;

use super::kubeconfig;

#[derive(Clone, Default)]
pub(super) struct Credentials(Arc<Mutex<BTreeSet<Vec<u8>>>>);

impl Credentials {
    pub fn of(user: &AuthInfo) -> Self {
        let credentials = Self::default();
        let fields = kubeconfig::fields(user);
        let provider = &fields["auth-provider"]["config"];
        let in_provider =
            ["id-token", "refresh-token", "access-token", "client-secret"].map(|key| &provider[key]);
        let in_user = ["token", "password", "client-key-data"].map(|key| &fields[key]);
        for text in in_user.into_iter().chain(in_provider).filter_map(|value| value.as_str()) {
            credentials.add(text.as_bytes());
        }
        if let Some(Ok(key)) = fields["client-key-data"].as_str().map(|data| BASE64_STANDARD.decode(data)) {
            credentials.add(&key);
        }
        for text in [&user.client_key, &user.token_file].into_iter().flatten().flat_map(std::fs::read) {
            credentials.add(&text);
        }
        credentials
    }

    pub fn add(&self, secret: &[u8]) {
        let secret = secret.trim_ascii();
        if !secret.is_empty() {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(secret.to_vec());
        }
    }

    pub fn all(&self) -> Vec<Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}
