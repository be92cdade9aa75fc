//! A cluster's name and addresses.

/// As the settings have them.
pub struct Topology<'a> {
    pub name: String,
    pub endpoint: Option<&'a str>,
    pub vip: Option<&'a str>,
    pub first_control_plane: Option<&'a str>,
    /// Each is one range, or two with a comma between.
    pub pod_cidr: &'a str,
    pub service_cidr: &'a str,
    pub dns_domain: &'a str,
}

/// A live cluster's own values, which win over the settings' defaults.
pub struct LiveNetwork {
    /// Where nodes reach the API.
    pub host: String,
    pub port: u16,
    pub pod_cidr: String,
}
