//! The addresses that the server prints.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use super::{Access, KEY};

impl Access {
    /// Returns the origin at which others can reach the server.
    pub fn origin(&self) -> String {
        // Connecting a UDP socket sends nothing. It only picks the interface that leads out.
        let outward = || {
            let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
            socket.connect((Ipv4Addr::new(192, 0, 2, 1), 9))?;
            socket.local_addr().map(|own| own.ip())
        };
        let (ip, port) = (self.address.ip(), self.address.port());
        match self.names.first().filter(|_| !ip.is_loopback()) {
            Some(name) => format!("http://{name}:{port}"),
            None if ip.is_unspecified() => {
                format!("http://{}", SocketAddr::new(outward().unwrap_or(Ipv4Addr::LOCALHOST.into()), port))
            }
            None => format!("http://{}", self.address),
        }
    }

    pub fn owners_link(&self, has_class: bool) -> String {
        let query = self.token.as_ref().map_or(String::new(), |token| format!("?{KEY}{token}"));
        format!("{}/{query}{}", self.origin(), if has_class { "#class" } else { "" })
    }

    pub fn students_link(&self) -> Option<String> {
        Some(format!("{}/?{KEY}{}", self.origin(), self.class_code.as_ref()?))
    }
}
