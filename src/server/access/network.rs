//! An address, or a range of them in CIDR notation.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use super::rate::clip;

/// The bits that an IPv4 address has before it when it is mapped into IPv6.
const MAPPED_BITS: u8 = 96;

/// A range of addresses, written `192.0.2.7`, `192.0.2.0/24` or `2001:db8::/32`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Network {
    /// Both kinds are kept as IPv6, so a dual-stack socket's peers match IPv4 ranges.
    first: u128,
    pub(super) prefix_bits: u8,
}

impl Network {
    pub(super) fn around(address: IpAddr, prefix_bits: u8) -> Self {
        let bits = match address {
            IpAddr::V4(v4) => v4.to_ipv6_mapped().to_bits(),
            IpAddr::V6(v6) => v6.to_bits(),
        };
        let host_mask = u128::MAX.checked_shr(prefix_bits.into()).unwrap_or(0);
        Self { first: bits & !host_mask, prefix_bits }
    }

    /// What counts as one caller: an IPv4 address, or the /64 that one IPv6 customer gets.
    pub(super) fn of_customer(address: IpAddr) -> Self {
        Self::around(address, if address.to_canonical().is_ipv4() { 128 } else { 64 })
    }

    pub(super) fn contains(self, address: IpAddr) -> bool {
        Self::around(address, self.prefix_bits) == self
    }
}

impl FromStr for Network {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (address, bits) = text.split_once('/').map_or((text, None), |(a, b)| (a, Some(b)));
        let parsed = address.parse().ok().and_then(|address: IpAddr| {
            let Some(bits) = bits else { return Some(Self::around(address, 128)) };
            let before = if address.is_ipv4() { MAPPED_BITS } else { 0 };
            let bits = bits.parse::<u8>().ok()?.checked_add(before)?;
            (bits <= 128).then(|| Self::around(address, bits))
        });
        parsed.ok_or_else(|| {
            format!("{:?} is not an address or a range such as 192.0.2.0/24", clip(text))
        })
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = Ipv6Addr::from_bits(self.first).to_canonical();
        match self.prefix_bits {
            128 => write!(f, "{address}"),
            bits if address.is_ipv4() => write!(f, "{address}/{}", bits - MAPPED_BITS),
            bits => write!(f, "{address}/{bits}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_holds_its_own_addresses() {
        for (text, printed, inside, outside) in [
            ("192.0.2.7", "192.0.2.7", "::ffff:192.0.2.7", "192.0.2.6"),
            ("192.0.2.200/25", "192.0.2.128/25", "192.0.2.255", "192.0.2.127"),
            ("0.0.0.0/0", "0.0.0.0/0", "203.0.113.9", "2001:db8::1"),
            ("2001:DB8::1/32", "2001:db8::/32", "2001:db8:ffff::", "2001:db9::"),
        ] {
            let network: Network = text.parse().unwrap();
            assert_eq!((network.to_string(), printed.parse()), (printed.into(), Ok(network)));
            let holds = [inside, outside].map(|address| network.contains(address.parse().unwrap()));
            assert_eq!(holds, [true, false], "{text}");
        }
        for text in ["", "192.0.2", "192.0.2.0/33", "192.0.2.0/200", "::/129", "::/", "host"] {
            assert!(text.parse::<Network>().is_err(), "{text}");
        }
    }
}
