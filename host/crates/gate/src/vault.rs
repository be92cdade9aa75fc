//! The secrets of one run. A handle is random, so to hold one is to have been given it.

use std::collections::{BTreeMap, HashMap};
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use garboard_effect::{Code, Error, LazyText, Result, Secret, Value};
use garboard_environment::{Environment, SecretSource};
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value as Json;
use tokio::sync::OnceCell;

use crate::machine::OperatorMachine;
use crate::privacy::{Redactor, in_parts};
use crate::secrets::{FRAGMENT, Origin, Trust, marker, random};

/// How long a run waits for a secret that it may never need: where a person may be asked, and elsewhere.
const PATIENCE: [Duration; 2] = [Duration::from_secs(120), Duration::from_secs(10)];
const PROGRAMS_AT_ONCE: usize = 8;

#[derive(Clone)]
enum Text {
    Declared(String),
    Held(Arc<[u8]>),
}

struct Declared {
    source: SecretSource,
    /// A failure is kept too, so that a password manager asks once and not for each node.
    text: OnceCell<Result<Arc<[u8]>>>,
}

pub struct Vault {
    machine: Arc<dyn OperatorMachine>,
    folder: PathBuf,
    declared: BTreeMap<String, Declared>,
    handles: Mutex<HashMap<Secret, (Text, Origin)>>,
    /// Equal texts share their memory, but never a handle, which would let a guest compare them.
    texts: Mutex<std::collections::HashSet<Arc<[u8]>>>,
    redactor: Mutex<Redactor>,
    /// A replay's markers, in place of every declared secret's text.
    stand_ins: OnceLock<BTreeMap<String, Vec<u8>>>,
}

impl Vault {
    pub fn new(environment: &Environment, machine: Arc<dyn OperatorMachine>) -> Self {
        let mut redactor = Redactor::default();
        let mut declared = BTreeMap::new();
        for (name, source) in &environment.secrets {
            // A file or a command's output may hold it, though nobody has asked for it.
            machine.peek_secret(name, source).inspect(|text| redactor.add(text, name, Trust::Declared));
            declared.insert(name.clone(), Declared { source: source.clone(), text: OnceCell::new() });
        }
        redactor.learn_environment(environment);
        Self {
            machine,
            folder: environment.folder.clone(),
            declared,
            handles: Mutex::default(),
            texts: Mutex::default(),
            redactor: Mutex::new(redactor),
            stand_ins: OnceLock::new(),
        }
    }

    /// Reads the secrets that programs give, so that they are hidden even if the run doesn't use them.
    /// It gives the errors of those that can't be read, which fail only the calls that need them.
    pub async fn ask_programs(&self) -> Vec<Error> {
        let may_prompt = std::io::stdin().is_terminal();
        let (patience, at_once) = if may_prompt { (PATIENCE[0], 1) } else { (PATIENCE[1], PROGRAMS_AT_ONCE) };
        let read = async |name: &str| {
            let late = format!("secret `{name}`: its program gave nothing in {}s", patience.as_secs());
            let text = tokio::time::timeout(patience, self.declared_text(name)).await;
            text.unwrap_or_else(|_| Err(Code::Timeout.with(late))).err()
        };
        let mut reads = Vec::new();
        for (name, Declared { source, .. }) in &self.declared {
            if self.has_stand_ins() || matches!(source, SecretSource::Sops { .. } | SecretSource::Command(_))
            {
                reads.push(read(name));
            }
        }
        let errors: Vec<_> = futures::stream::iter(reads).buffered(at_once).collect().await;
        errors.into_iter().flatten().collect()
    }

    pub fn redactor(&self) -> MutexGuard<'_, Redactor> {
        self.redactor.lock()
    }

    pub fn use_stand_ins(&self, stand_ins: BTreeMap<String, Vec<u8>>) {
        self.stand_ins.get_or_init(|| stand_ins);
    }

    pub fn has_stand_ins(&self) -> bool {
        self.stand_ins.get().is_some()
    }

    /// A recording gets committed, so there a garbled word is the lesser harm.
    pub fn hide_short_secrets_too(&self) {
        self.redactor().secrets.hides_short_captures = true;
    }

    /// For a recording: text that is too short to be hidden on sight is hidden once it is used as a secret.
    pub fn hide_if_short(&self, text: &[u8], label: &str) {
        let mut redactor = self.redactor();
        if redactor.secrets.hides_short_captures && text.len() < FRAGMENT {
            redactor.add(text, label, Trust::Declared);
        }
    }

    fn issue(&self, text: Text, origin: Origin) -> Result<Secret> {
        let secret = Secret(String::from_utf8_lossy(&random(16, "hex", |_| None)?).into_owned());
        self.handles.lock().insert(secret.clone(), (text, origin));
        Ok(secret)
    }

    /// A handle to a declared secret. If it can't be read, only its use fails.
    pub fn grant(&self, name: &str) -> Result<Secret> {
        self.issue(Text::Declared(name.to_owned()), Origin::named(name))
    }

    /// A handle to new text. `trust` is `None` where its secret parts are hidden already.
    pub fn keep(&self, text: &[u8], origin: Origin, trust: Option<Trust>) -> Result<Secret> {
        if let Some(trust) = trust {
            self.redactor().add(text, &origin.label(), trust);
        }
        let mut texts = self.texts.lock();
        let text = texts.get(text).cloned().unwrap_or_else(|| text.into());
        texts.insert(text.clone());
        self.issue(Text::Held(text), origin)
    }

    fn entry(&self, secret: &Secret) -> Result<(Text, Origin)> {
        let entry = self.handles.lock().get(secret).cloned();
        entry.ok_or_else(|| {
            Code::Invalid.with("that is no secret of this run; a handle can't be made up or stored as text")
        })
    }

    pub fn origin(&self, secret: &Secret) -> Result<Origin> {
        Ok(self.entry(secret)?.1)
    }

    pub async fn text(&self, secret: &Secret) -> Result<Arc<[u8]>> {
        match self.entry(secret)? {
            (Text::Declared(name), _) => self.declared_text(&name).await,
            (Text::Held(text), origin) => {
                if !origin.has_guest_text {
                    self.hide_if_short(&text, &origin.label());
                }
                Ok(text)
            }
        }
    }

    pub async fn declared_text(&self, name: &str) -> Result<Arc<[u8]>> {
        let missing = || Code::Invalid.with(format!("there is no secret `{name}`; add it under `secrets`"));
        let declared = self.declared.get(name).ok_or_else(missing)?;
        let fetch = || async {
            tracing::debug!(name, "reading a secret");
            let text = match self.stand_ins.get() {
                Some(stand_ins) => Ok(stand_ins.get(name).cloned().unwrap_or_else(|| marker(name).into())),
                None => self.machine.read_secret(name, &declared.source, &self.folder).await,
            };
            let text = text.map_err(|error| error.context(format_args!("secret `{name}`")))?;
            self.redactor().add(&text, name, Trust::Declared);
            Ok(text.into())
        };
        declared.text.get_or_init(fetch).await.clone()
    }

    pub async fn bytes(&self, value: &Value) -> Result<Vec<u8>> {
        match value {
            Value::Plain(bytes) => Ok(bytes.clone()),
            Value::Secret(secret) => Ok(self.text(secret).await?.to_vec()),
        }
    }

    pub async fn optional_bytes(&self, value: Option<&Value>) -> Result<Option<Vec<u8>>> {
        futures::future::OptionFuture::from(value.map(|value| self.bytes(value))).await.transpose()
    }

    pub async fn named_bytes(&self, values: &[(String, Value)]) -> Result<Vec<(String, Vec<u8>)>> {
        let mut filled = Vec::with_capacity(values.len());
        for (name, value) in values {
            filled.push((name.clone(), self.bytes(value).await?));
        }
        Ok(filled)
    }

    /// Puts each secret's text in place of its handle, and says whether there was any.
    pub async fn fill(&self, json: &mut Json) -> Result<bool> {
        let (mut pending, mut any) = (vec![json], false);
        while let Some(json) = pending.pop() {
            if let Some(secret) = Secret::from_json(json) {
                let text = String::from_utf8(self.text(&secret).await?.to_vec());
                let binary =
                    |_| Code::Invalid.with("a secret in JSON must be text; transform it to base64 first");
                *json = text.map_err(binary)?.into();
                any = true;
            } else if let Json::Array(items) = json {
                pending.extend(items);
            } else if let Json::Object(fields) = json {
                pending.extend(fields.values_mut());
            }
        }
        Ok(any)
    }

    pub fn lazy(self: &Arc<Self>, name: &str) -> Arc<dyn LazyText> {
        Arc::new(Lazy { vault: self.clone(), name: name.to_owned() })
    }
}

struct Lazy {
    vault: Arc<Vault>,
    name: String,
}

#[async_trait]
impl LazyText for Lazy {
    async fn text(&self) -> Result<Vec<u8>> {
        Ok(self.vault.declared_text(&self.name).await?.to_vec())
    }
}

/// Masks what is private in a document about the environment, such as `config` prints. It runs no
/// secret's program, and the document keeps its shape.
pub fn mask(environment: &Environment, machine: Arc<dyn OperatorMachine>, document: &mut Json) {
    let vault = Vault::new(environment, machine);
    let redactor = vault.redactor();
    in_parts(document, |part| redactor.redact_values(part));
}
