//! What `docker login` has stored for a registry.

use std::{io::ErrorKind, path::PathBuf};

use docker_credential::{CredentialRetrievalError as Failure, DockerCredential, get_credential_from_reader};
use oci_client::secrets::RegistryAuth;

/// The user name with which Azure's registries take an identity token as a password.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

pub struct Login {
    pub auth: RegistryAuth,
    /// Where the credentials came from, or why there are none, in case the registry refuses.
    pub remark: String,
}

impl Login {
    /// A broken store of credentials doesn't keep anyone from a public module.
    pub async fn find(registry: &str) -> Self {
        let registry = registry.to_owned();
        let found = tokio::task::spawn_blocking(move || stored(&registry)).await;
        found
            .unwrap_or_else(|cause| Err(cause.to_string()))
            .unwrap_or_else(|remark| Self { auth: RegistryAuth::Anonymous, remark })
    }
}

fn stored(registry: &str) -> Result<Login, String> {
    let chosen = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let path = chosen
        .unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".docker"))
        .join("config.json");
    let file = path.display();
    let none = || format!("{file} has no credentials for it");
    let text = std::fs::read_to_string(&path).map_err(|cause| {
        if cause.kind() == ErrorKind::NotFound { none() } else { format!("{file}: {cause}") }
    })?;
    let key = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    let auth = match get_credential_from_reader(text.trim_start_matches('\u{feff}').as_bytes(), key) {
        Ok(DockerCredential::UsernamePassword(user, password)) => RegistryAuth::Basic(user, password),
        Ok(DockerCredential::IdentityToken(token)) => RegistryAuth::Basic(TOKEN_USER.into(), token),
        Err(Failure::NoCredentialConfigured) => return Err(none()),
        // What a helper printed may hold a credential.
        Err(Failure::HelperFailure { helper, .. }) => {
            return Err(format!("{helper} gave no credentials for it"));
        }
        Err(Failure::HelperCommunicationError) => {
            return Err(format!("the credential helper that {file} names can't be run"));
        }
        Err(Failure::ConfigReadError) => return Err(format!("{file} is not valid")),
        Err(cause) => return Err(format!("{file}: {cause}")),
    };
    Ok(Login { auth, remark: format!("with the credentials from {file}") })
}
