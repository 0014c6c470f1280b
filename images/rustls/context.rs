//! rustls's configuration for one end of a cell.

use crate::{Config, Fallible};
use rustls::client::{ClientSessionStore, Resumption};
use rustls::client::{Tls12ClientSessionValue, Tls13ClientSessionValue};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, Signer, SigningKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, Connection, KeyLog, NamedGroup, RootCertStore};
use rustls::{ServerConfig, ServerConnection, SignatureAlgorithm, SignatureScheme};
use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::{Arc, Mutex, MutexGuard};

pub use aws_lc_rs::default_provider as provider;

pub enum Context {
    Client(Arc<ClientConfig>, ServerName<'static>, Arc<Ticket>),
    Server(Arc<ServerConfig>),
}

/// The latest ticket, which rustls spends. It remembers no group, so that no handshake learns from
/// an earlier one. Unless its flag is set, it keeps no ticket either.
#[derive(Debug)]
pub struct Ticket(Mutex<Option<Tls13ClientSessionValue>>, bool);

impl ClientSessionStore for Ticket {
    fn set_kx_hint(&self, _: ServerName<'static>, _: NamedGroup) {}
    fn kx_hint(&self, _: &ServerName) -> Option<NamedGroup> {
        None
    }
    fn set_tls12_session(&self, _: ServerName<'static>, _: Tls12ClientSessionValue) {}
    fn tls12_session(&self, _: &ServerName) -> Option<Tls12ClientSessionValue> {
        None
    }
    fn remove_tls12_session(&self, _: &ServerName<'static>) {}
    fn insert_tls13_ticket(&self, _: ServerName<'static>, ticket: Tls13ClientSessionValue) {
        *self.0.lock().unwrap() = self.1.then_some(ticket);
    }
    fn take_tls13_ticket(&self, _: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        self.0.lock().unwrap().take()
    }
}

/// An RSA key would else sign with SHA-512, where the peer offers that.
#[derive(Debug)]
struct OneScheme(Arc<dyn SigningKey>, SignatureScheme);

impl SigningKey for OneScheme {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&self.1).then(|| self.0.choose_scheme(&[self.1]))?
    }
    fn algorithm(&self) -> SignatureAlgorithm {
        self.0.algorithm()
    }
}

/// The caller's function, and the address that it wants.
#[derive(Debug)]
struct CallersLog(extern "C" fn(*mut c_void, *const c_char), usize);

impl KeyLog for CallersLog {
    fn log(&self, label: &str, random: &[u8], secret: &[u8]) {
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        if let Ok(line) = CString::new(format!("{label} {} {}", hex(random), hex(secret))) {
            self.0(self.1 as *mut c_void, line.as_ptr());
        }
    }
}

fn text(own: *const c_char) -> Option<String> {
    (!own.is_null()).then(|| unsafe { CStr::from_ptr(own) }.to_string_lossy().into_owned())
}

fn narrowed_provider(config: &Config) -> Fallible<Arc<CryptoProvider>> {
    let mut provider = provider();
    if config.group != 0 {
        let numbers = [config.first_group, config.group].into_iter().filter(|&number| number != 0);
        let known = aws_lc_rs::ALL_KX_GROUPS.iter().copied();
        let groups = numbers.map(|number| known.clone().find(|g| u16::from(g.name()) == number));
        provider.kx_groups = groups.collect::<Option<_>>().ok_or("rustls lacks this group")?;
    }
    if config.suite != 0 {
        provider.cipher_suites.retain(|suite| u16::from(suite.suite()) == config.suite);
    }
    Ok(Arc::new(provider))
}

fn certificates(path: &str) -> Fallible<Vec<CertificateDer<'static>>> {
    Ok(CertificateDer::pem_file_iter(path)?.collect::<Result<_, _>>()?)
}

fn roots(path: &str) -> Fallible<RootCertStore> {
    let mut store = RootCertStore::empty();
    certificates(path)?.into_iter().try_for_each(|root| store.add(root))?;
    Ok(store)
}

fn identity(path: &str, scheme: u16) -> Fallible<Arc<SingleCertAndKey>> {
    let mut key = provider().key_provider.load_private_key(PrivateKeyDer::from_pem_file(path)?)?;
    if scheme != 0 {
        key = Arc::new(OneScheme(key, scheme.into()));
    }
    Ok(Arc::new(CertifiedKey::new(certificates(path)?, key).into()))
}

impl Context {
    pub fn new(config: &Config) -> Fallible<Self> {
        let provider = narrowed_provider(config)?;
        let only_tls13 = [&rustls::version::TLS13];
        let versions = if config.group == 0 { rustls::DEFAULT_VERSIONS } else { &only_tls13 };
        let roots = text(config.roots).map(|path| roots(&path)).transpose()?;
        let own = text(config.identity).map(|path| identity(&path, config.scheme)).transpose()?;
        if config.server {
            let verifier = match roots {
                Some(roots) => {
                    WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                        .build()?
                }
                None => WebPkiClientVerifier::no_client_auth(),
            };
            let mut server = ServerConfig::builder_with_provider(provider)
                .with_protocol_versions(versions)?
                .with_client_cert_verifier(verifier)
                .with_cert_resolver(own.ok_or("a server needs a certificate")?);
            // Its own cache would let each ticket be used only once.
            server.ticketer = aws_lc_rs::Ticketer::new()?;
            server.send_tls13_tickets = config.tickets.into();
            return Ok(Self::Server(server.into()));
        }
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(versions)?
            .with_root_certificates(roots.ok_or("a client needs a root")?);
        let mut client = match own {
            Some(own) => builder.with_client_cert_resolver(own),
            None => builder.with_no_client_auth(),
        };
        let ticket = Arc::new(Ticket(Mutex::default(), config.resumes));
        client.resumption = Resumption::store(ticket.clone());
        let log_key = config.log_key.ok_or("a client needs a key log")?;
        client.key_log = Arc::new(CallersLog(log_key, config.key_log as usize));
        let name = text(config.host_name).unwrap_or_default().try_into()?;
        Ok(Self::Client(client.into(), name, ticket))
    }

    pub fn ticket(&self) -> Option<MutexGuard<'_, Option<Tls13ClientSessionValue>>> {
        let Self::Client(_, _, ticket) = self else { return None };
        ticket.0.lock().ok()
    }

    pub fn connection(&self) -> Fallible<Connection> {
        Ok(match self {
            Self::Client(own, name, _) => ClientConnection::new(own.clone(), name.clone())?.into(),
            Self::Server(own) => ServerConnection::new(own.clone())?.into(),
        })
    }
}
