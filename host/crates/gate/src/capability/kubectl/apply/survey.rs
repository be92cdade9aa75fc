//! Reads many objects in few round trips.

use std::collections::{BTreeMap, HashMap};

use futures::{StreamExt, stream};
use serde_json::Value as Json;

use super::bundle::Manifest;
use crate::capability::kubectl::api::{self, with_query};
use crate::instance::Guest;

/// Objects under way. It is more than the client sends at once, so that the journal works meanwhile.
pub const AT_ONCE: usize = 64;

/// Of fewer objects in one collection, each is read by itself.
const WORTH_A_LIST: usize = 3;
const PAGE: usize = 250;

/// The JSON of each object, or `None` if it doesn't exist, by path. It lacks what could not be read.
pub type Survey = HashMap<String, Option<Vec<u8>>>;

pub async fn survey<'a>(guest: &Guest, manifests: impl Iterator<Item = &'a Manifest>) -> Survey {
    let mut collections = BTreeMap::<_, HashMap<_, _>>::new();
    // A recording is to hold only the objects that were asked for, each by its own path.
    for manifest in manifests.filter(|_| !guest.run.world.has_recording()) {
        let located = manifest.located.as_ref().filter(|located| located.is_served);
        if let Some((located, name)) = located.zip(manifest.objects.name.as_deref()) {
            let wanted = collections.entry(located.collection.as_str()).or_default();
            wanted.extend(located.object.as_deref().map(|path| (name, path)));
        }
    }
    let reads: Vec<_> = collections.into_iter().map(|(path, wanted)| read(guest, path, wanted)).collect();
    let found: Vec<_> = stream::iter(reads).buffer_unordered(AT_ONCE).collect().await;
    found.into_iter().flatten().collect()
}

/// `wanted` has paths by name.
async fn read(guest: &Guest, collection: &str, mut wanted: HashMap<&str, &str>) -> Survey {
    if wanted.len() < WORTH_A_LIST {
        let gets = wanted.into_values().map(|path| async move {
            Some((path.to_owned(), api::unless_missing(api::get_bytes(guest, path.to_owned()).await).ok()?))
        });
        return futures::future::join_all(gets).await.into_iter().flatten().collect();
    }
    // A collection that mostly holds other objects is not read to its end.
    let (mut found, mut allowance, mut token) = (Survey::new(), 2 * wanted.len() + 16, String::new());
    while allowance > 0 && !wanted.is_empty() {
        let size = allowance.min(PAGE);
        let query = [("limit", size.to_string()), ("continue", token)];
        let query =
            query.iter().filter(|(_, value)| !value.is_empty()).map(|(name, it)| (*name, it.as_str()));
        let Ok(Some(page)) = api::get(guest, with_query(collection, query)).await else { break };
        let Some(items) = page["items"].as_array() else { break };
        for item in items {
            let path = item["metadata"]["name"].as_str().and_then(|name| wanted.remove(name));
            found.extend(path.map(|path| (path.to_owned(), Some(Json::to_string(item).into()))));
        }
        token = page["metadata"]["continue"].as_str().unwrap_or_default().to_owned();
        if token.is_empty() {
            found.extend(wanted.drain().map(|(_, path)| (path.to_owned(), None)));
        }
        allowance -= size;
    }
    found
}
