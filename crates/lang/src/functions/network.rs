//! Arithmetic on IP address prefixes.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use terrane_value::{Type, Value};

use super::CallError;
use super::function::{Call, CallResult, Function, number, string};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::new("cidrhost", [string("prefix"), number("hostnum")], Type::String, host),
        Function::of_strings("cidrnetmask", &["prefix"], netmask),
        Function::new(
            "cidrsubnet",
            [string("prefix"), number("newbits"), number("netnum")],
            Type::String,
            subnet,
        ),
        Function::new("cidrsubnets", [string("prefix")], Type::list(Type::String), subnets)
            .variadic(number("newbits")),
        Function::new(
            "cidrcontains",
            ["containing_prefix", "contained_ip_or_prefix"].map(string),
            Type::Bool,
            contains,
        )
        .unrefined(),
    ]
}

#[derive(Clone, Copy)]
struct Prefix {
    /// The first address.
    base: u128,
    length: u32,
    /// 32 or 128.
    width: u32,
}

impl Prefix {
    fn parse(text: &str) -> Option<Prefix> {
        let (address, length) = text.split_once('/')?;
        let host = Prefix::parse_address(address)?;
        let prefix = Prefix { length: decimal(length).filter(|length| *length <= host.width)?, ..host };
        Some(Prefix { base: host.base & !prefix.host_mask(), ..prefix })
    }

    fn parse_address(text: &str) -> Option<Prefix> {
        let Some((groups, last)) = text.rsplit_once(':') else {
            return Some(Prefix { base: parse_v4(text)?.to_bits().into(), length: 32, width: 32 });
        };
        // The reference allows leading zeros everywhere.
        let trim = |group: &str| {
            u16::from_str_radix(group, 16)
                .ok()
                .filter(|_| !group.starts_with('+'))
                .map(|it| format!("{it:x}"))
        };
        let mut parts: Vec<String> =
            groups.split(':').chain([last]).map(|it| trim(it).unwrap_or_else(|| it.into())).collect();
        if let (Some(v4), Some(last)) = (parse_v4(last), parts.last_mut()) {
            *last = v4.to_string();
        }
        Some(Prefix { base: parts.join(":").parse::<Ipv6Addr>().ok()?.to_bits(), length: 128, width: 128 })
    }

    fn host_mask(self) -> u128 {
        u128::MAX.checked_shr(128 - (self.width - self.length)).unwrap_or(0)
    }

    fn last(self) -> u128 {
        self.base | self.host_mask()
    }

    /// A prefix within `::ffff:0:0/96` is written, and compared, as IPv4.
    fn unmapped(self) -> Prefix {
        match Ipv6Addr::from_bits(self.base).to_ipv4_mapped().filter(|_| self.length >= 96) {
            Some(v4) => Prefix { base: v4.to_bits().into(), length: self.length - 96, width: 32 },
            None => self,
        }
    }

    fn address(self) -> String {
        match self.unmapped() {
            Prefix { base, width: 32, .. } => Ipv4Addr::from_bits(base as u32).to_string(),
            Prefix { base, .. } => Ipv6Addr::from_bits(base).to_string(),
        }
    }

    /// The first subnet that is longer by the argument at `position`.
    fn extended(self, call: &Call, position: usize) -> CallResult<Prefix> {
        let length = call.whole(position)?.saturating_add(self.length.into());
        let length = u32::try_from(length).ok().filter(|length| *length <= self.width);
        let no_room = || {
            CallError::at(position, "insufficient address space to extend the prefix by that many bits")
                .showing(self)
        };
        Ok(Prefix { length: length.ok_or_else(no_room)?, ..self })
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address(), self.unmapped().length)
    }
}

fn decimal(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn parse_v4(text: &str) -> Option<Ipv4Addr> {
    let octets: Vec<u8> =
        text.split('.').map(|octet| decimal(octet)?.try_into().ok()).collect::<Option<_>>()?;
    <[u8; 4]>::try_from(octets).ok().map(Ipv4Addr::from)
}

fn prefix(call: &Call, position: usize) -> CallResult<Prefix> {
    let text = call.text(position);
    Prefix::parse(text).ok_or_else(|| CallError::at(position, "invalid CIDR expression").quoting(text))
}

fn integer(call: &Call, position: usize) -> CallResult<dashu_int::IBig> {
    call.number(position).as_integer().ok_or_else(|| CallError::at(position, "a whole number is required"))
}

/// A negative number counts back from the end.
fn host(call: &Call) -> CallResult {
    let (network, number) = (prefix(call, 0)?, integer(call, 1)?);
    let offset = if call.number(1).is_negative() { number + network.host_mask() + 1u8 } else { number };
    let offset = u128::try_from(offset).ok().filter(|offset| *offset <= network.host_mask());
    let offset =
        offset.ok_or_else(|| CallError::at(1, "the prefix has no host with that number").showing(network))?;
    Ok(Prefix { base: network.base | offset, length: network.width, ..network }.address().into())
}

fn netmask(call: &Call) -> CallResult {
    let network = prefix(call, 0)?;
    if network.unmapped().width != 32 {
        return Err(CallError::at(0, "IPv6 addresses have no netmask"));
    }
    Ok(Prefix { base: !network.host_mask(), ..network }.address().into())
}

fn subnet(call: &Call) -> CallResult {
    let network = prefix(call, 0)?;
    let first = network.extended(call, 1)?;
    let offset = u128::try_from(integer(call, 2)? << (first.width - first.length) as usize);
    // With negative new bits the reference checks nothing, and modules use that to widen a prefix.
    let room = if first.length < network.length { Prefix { length: 0, ..network } } else { network };
    let offset = offset.ok().filter(|offset| *offset <= room.host_mask());
    let offset =
        offset.ok_or_else(|| CallError::at(2, "the new bits cannot hold a subnet with that number"))?;
    Ok(Prefix { base: first.base | offset, ..first }.to_string().into())
}

fn subnets(call: &Call) -> CallResult {
    let network = prefix(call, 0)?;
    let (mut free, mut found) = (Some(network.base), Vec::new());
    for position in 1..call.args.len() {
        let most = network.unmapped().width;
        if !(1..=most.into()).contains(&call.whole(position)?) {
            return Err(CallError::at(position, format!("the prefix must be extended by 1 to {most} bits")));
        }
        let size = network.extended(call, position)?;
        let aligned =
            free.and_then(|free| free.checked_add(size.host_mask())).map(|end| end & !size.host_mask());
        let full =
            || CallError::at(position, "not enough remaining address space for this subnet").showing(network);
        let subnet =
            Prefix { base: aligned.filter(|base| *base <= network.last()).ok_or_else(full)?, ..size };
        found.push(subnet.to_string().into());
        free = subnet.last().checked_add(1);
    }
    Ok(Value::list(Type::String, found))
}

fn contains(call: &Call) -> CallResult {
    let outer = prefix(call, 0)?.unmapped();
    let inner = Prefix::parse_address(call.text(1)).map_or_else(|| prefix(call, 1), Ok)?.unmapped();
    if outer.width != inner.width {
        return Err(CallError::new("one address is IPv4 and the other IPv6"));
    }
    Ok((outer.base <= inner.base && inner.last() <= outer.last()).into())
}
