//! Which pods of kube-system a policy selects. Its rules aren't read: a probe that they might forbid proves
//! nothing about the network. In doubt, a policy selects the pod.

use garboard_sdk::json::{items, text};

use super::targets::NAMESPACE;
use crate::prelude::*;

const CILIUM: &str = "cilium.io/v2";
const CALICO: &str = "crd.projectcalico.org/v1";

/// The labels under which the dialects give the name of a pod's namespace.
const NAMESPACE_OF_POD: [&str; 2] = ["io.kubernetes.pod.namespace", "projectcalico.org/namespace"];
const NAME_OF_NAMESPACE: [&str; 2] = ["kubernetes.io/metadata.name", "projectcalico.org/name"];

/// How the labels start that an enforcer adds to a pod's own.
const ADDED: [&str; 4] = ["io.cilium.", "projectcalico.org/", "pcns.", "pcsa."];

#[derive(Default)]
pub struct Guards(Vec<Guard>);

struct Guard {
    of_pod: Vec<Requirement>,
    of_namespace: Vec<Requirement>,
    has_ingress: bool,
    has_egress: bool,
}

struct Requirement {
    key: String,
    /// `None` for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Guards {
    pub fn look() -> Result<Self> {
        let in_system = |version, kind| listed(kubectl::objects(version, kind).namespace(NAMESPACE));
        let global = |version, kind| listed(kubectl::objects(version, kind));
        let mut guards = Vec::new();
        for policy in in_system("networking.k8s.io/v1", "NetworkPolicy")? {
            let spec = &policy["spec"];
            guards.push(Guard::with_types(by_labels(&spec["podSelector"]), &spec["policyTypes"]));
        }
        let of_cilium =
            [in_system(CILIUM, "CiliumNetworkPolicy")?, global(CILIUM, "CiliumClusterwideNetworkPolicy")?];
        for policy in of_cilium.iter().flatten() {
            guards
                .extend(items(&policy["specs"]).iter().chain([&policy["spec"]]).filter_map(Guard::of_cilium));
        }
        let of_calico = [in_system(CALICO, "NetworkPolicy")?, global(CALICO, "GlobalNetworkPolicy")?];
        guards.extend(of_calico.iter().flatten().map(|policy| Guard::of_calico(&policy["spec"])));
        Ok(Self(guards))
    }

    pub fn limit_ingress(&self, pod: &Json) -> bool {
        self.0.iter().any(|guard| guard.has_ingress && guard.selects(pod))
    }

    pub fn limit_egress(&self, pod: &Json) -> bool {
        self.0.iter().any(|guard| guard.has_egress && guard.selects(pod))
    }
}

fn listed(objects: kubectl::Objects) -> Result<Vec<Json>> {
    objects.items().or_else(|error| if error.code == Code::NotFound { Ok(Vec::new()) } else { Err(error) })
}

impl Guard {
    /// The API server fills in the types of Kubernetes' own policies.
    fn with_types(of_pod: Vec<Requirement>, types: &Json) -> Self {
        let has = |name: &str| items(types).is_empty() || items(types).iter().any(|it| it == name);
        Self { of_pod, of_namespace: Vec::new(), has_ingress: has("Ingress"), has_egress: has("Egress") }
    }

    /// `None` for a rule about nodes.
    fn of_cilium(rule: &Json) -> Option<Self> {
        let has = |keys: [&str; 2]| keys.iter().any(|key| !items(&rule[key]).is_empty());
        Some(Self {
            of_pod: by_labels(rule.get("endpointSelector")?),
            of_namespace: Vec::new(),
            has_ingress: has(["ingress", "ingressDeny"]),
            has_egress: has(["egress", "egressDeny"]),
        })
    }

    fn of_calico(spec: &Json) -> Self {
        let of_pod = by_expression(text(&spec["selector"]));
        let of_namespace = by_expression(text(&spec["namespaceSelector"]));
        Self { of_namespace, ..Self::with_types(of_pod, &spec["types"]) }
    }

    fn selects(&self, pod: &Json) -> bool {
        let fits_pod = |it: &Requirement| {
            let key =
                ["k8s:", "any:"].iter().find_map(|source| it.key.strip_prefix(source)).unwrap_or(&it.key);
            if NAMESPACE_OF_POD.contains(&key) {
                return it.is_met_by(Some(NAMESPACE));
            }
            ADDED.iter().any(|start| key.starts_with(start))
                || it.is_met_by(pod["metadata"]["labels"][key].as_str())
        };
        let fits_namespace =
            |it: &Requirement| !NAME_OF_NAMESPACE.contains(&it.key.as_str()) || it.is_met_by(Some(NAMESPACE));
        self.of_pod.iter().all(fits_pod) && self.of_namespace.iter().all(fits_namespace)
    }
}

impl Requirement {
    fn is_met_by(&self, label: Option<&str>) -> bool {
        let is_listed = |label| self.values.as_ref().is_none_or(|values| values.iter().any(|it| it == label));
        label.is_some_and(is_listed) != self.is_negated
    }
}

fn by_labels(selector: &Json) -> Vec<Requirement> {
    let labels = selector["matchLabels"].as_object().into_iter().flatten().map(|(key, value)| Requirement {
        key: key.clone(),
        values: Some(vec![text(value).into()]),
        is_negated: false,
    });
    let expressions = items(&selector["matchExpressions"]).iter().map(|it| {
        let operator = text(&it["operator"]);
        let values = || items(&it["values"]).iter().map(|value| text(value).into()).collect();
        Requirement {
            key: text(&it["key"]).into(),
            values: matches!(operator, "In" | "NotIn").then(values),
            is_negated: matches!(operator, "NotIn" | "DoesNotExist"),
        }
    });
    labels.chain(expressions).collect()
}

/// The plain terms that a selector of Calico's joins by `&&`. One with alternatives or groups gives none.
fn by_expression(selector: &str) -> Vec<Requirement> {
    if selector.contains("||") || selector.replace("has(", "").replace("all(", "").contains('(') {
        return Vec::new();
    }
    selector.split("&&").filter_map(|term| by_term(term.trim())).collect()
}

fn by_term(term: &str) -> Option<Requirement> {
    let (is_negated, term) = term.strip_prefix('!').map_or((false, term), |rest| (true, rest.trim()));
    let (key, values, is_opposite) = match term.strip_prefix("has(") {
        Some(rest) => (rest.strip_suffix(')')?, None, false),
        None => {
            let operators = [("==", false), ("!=", true), (" not in ", true), (" in ", false)];
            let split = |(operator, is_opposite)| Some((term.split_once(operator)?, is_opposite));
            let ((key, values), is_opposite) = operators.into_iter().find_map(split)?;
            let values = values.split(',').map(|value| value.trim_matches([' ', '{', '}', '\'', '"']).into());
            (key, Some(values.collect()), is_opposite)
        }
    };
    Some(Requirement { key: key.trim().into(), values, is_negated: is_negated != is_opposite })
}
