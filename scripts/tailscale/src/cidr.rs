//! Address ranges, compared by value and not by spelling.

use std::{fmt, net::IpAddr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cidr {
    pub address: IpAddr,
    pub bits: u8,
}

impl Cidr {
    /// Like Tailscale, it refuses an address with bits set after the prefix.
    pub fn parse(text: &str) -> Result<Self, String> {
        let malformed = || format!("`{}` is not a CIDR, such as 10.244.0.0/16", text.escape_debug());
        let (address, bits) = text.trim().split_once('/').ok_or_else(malformed)?;
        let address: IpAddr = address.parse().map_err(|_| malformed())?;
        let bits: u8 = bits.parse().map_err(|_| malformed())?;
        let network = match address {
            IpAddr::V4(address) if bits <= 32 => {
                IpAddr::V4((address.to_bits() & !u32::MAX.checked_shr(bits.into()).unwrap_or(0)).into())
            }
            IpAddr::V6(address) if bits <= 128 => {
                IpAddr::V6((address.to_bits() & !u128::MAX.checked_shr(bits.into()).unwrap_or(0)).into())
            }
            _ => return Err(malformed()),
        };
        if network != address {
            return Err(format!("`{text}` is not the start of its range; write {network}/{bits}"));
        }
        Ok(Self { address, bits })
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.address, self.bits)
    }
}
