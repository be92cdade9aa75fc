//! The KubeletConfiguration's field names. kubeadm drops an unknown one from a patch without a word.

use garboard_cluster::prelude::*;

use super::kubeadm::Fields;

/// A field on each line, with dots between its steps. What stands below one of these is free.
const KNOWN: &str = include_str!("kubelet_fields.txt");
/// The last minor of which that list has every field.
const WHOLE_UP_TO: u32 = 36;
const SETTING: &str = "/kubeadm/kubelet_configuration";

pub fn check(fields: &Fields, version: Version, problems: &mut Problems) {
    for (pointer, why) in unknown_in(&fields.clone().into(), version) {
        problems.add(&format!("{SETTING}{pointer}"), format!("kubeadm.kubelet_configuration: {why}"));
    }
    for (selector, changed) in run::overridden() {
        let Some(pointer) = changed.strip_prefix(SETTING) else { continue };
        let mut document = json!({});
        put(&mut document, pointer, true);
        for (_, why) in unknown_in(&document, version) {
            problems.add(
                SETTING,
                format!("kubeadm.kubelet_configuration in the `overrides` of {selector}: {why}"),
            );
        }
    }
}

/// Each field that the kubelet doesn't have, as its JSON pointer and a sentence.
pub fn unknown_in(document: &Json, version: Version) -> Vec<(String, String)> {
    unknown_below("", document, version)
}

fn unknown_below(prefix: &str, value: &Json, version: Version) -> Vec<(String, String)> {
    let names: Vec<_> =
        KNOWN.lines().filter_map(|path| path.strip_prefix(prefix)?.split('.').next()).collect();
    let mut found = Vec::new();
    for (name, inner) in value.as_object().filter(|_| !names.is_empty()).into_iter().flatten() {
        let path = format!("{prefix}{name}");
        if names.contains(&name.as_str()) {
            found.extend(unknown_below(&format!("{path}."), inner, version));
            continue;
        }
        let advice = match nearest(name, &names) {
            Some(near) => format!("did you mean `{prefix}{near}`?"),
            // A later kubelet may have fields that are new to us. None has a name like a flag's.
            None if version.minor > WHOLE_UP_TO && name.chars().all(|it| it.is_ascii_alphanumeric()) => {
                continue;
            }
            None => "take it out, or give a flag in `kubeadm.extra_args.kubelet`".into(),
        };
        found.push((
            format!("/{}", path.replace('.', "/")),
            format!("the kubelet has no field `{path}`; {advice}"),
        ));
    }
    found
}

fn nearest<'a>(name: &str, names: &[&'a str]) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['-', '_'], "");
    let slips = (name.len() / 5).clamp(1, 3);
    let distances = names.iter().map(|known| (strsim::osa_distance(&plain(name), &plain(known)), *known));
    distances.filter(|(distance, _)| *distance <= slips).min().map(|(_, known)| known)
}
