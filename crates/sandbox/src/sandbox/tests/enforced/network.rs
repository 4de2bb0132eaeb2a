use std::io::ErrorKind::{ConnectionRefused, WouldBlock};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::thread;

use super::*;

/// On new and old kernels. Empty where the system makes no namespaces.
fn with_loopback() -> Vec<Fixture> {
    let fixtures = Fixture::on_new_and_old_kernels().into_iter();
    fixtures.filter(|fixture| fixture.sandbox.has_loopback()).collect()
}

fn without_namespaces(mut sandbox: Sandbox) -> Sandbox {
    sandbox.grants.network = Network::Refused;
    sandbox
}

fn each_kernel(change: fn(Sandbox) -> Sandbox) -> Vec<Fixture> {
    Fixture::on_new_and_old_kernels().into_iter().map(|fixture| fixture.with(change)).collect()
}

#[test]
fn loopback_is_on_wherever_the_system_allows_it() {
    // SAFETY: takes no pointers.
    let flags = if unsafe { libc::geteuid() } == 0 { "-n" } else { "-rn" };
    let trial = Command::new("unshare").args([flags, "true"]).output();
    if trial.is_ok_and(|trial| trial.status.success()) {
        assert_eq!(with_loopback().len(), 2);
    }
}

#[test]
fn a_command_reaches_its_own_server() {
    let threaded = "import http.server as h, threading, urllib.request
for address in ('', 0), ('localhost', 8000):
    server = h.HTTPServer(address, h.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    assert urllib.request.urlopen(f'http://localhost:{server.server_port}').status == 200
getfqdn()";
    let non_blocking = "import asyncio
async def main():
    await asyncio.start_server(lambda _, writer: writer.write(b'hi'), None, 8000)
    reader, _writer = await asyncio.open_connection('localhost', 8000)
    assert await reader.read(2) == b'hi'
asyncio.run(main())";
    let in_a_child = "server = create_server(('127.0.0.1', 0))
if os.fork(): create_connection(server.getsockname()).recv(1)
else: server.accept()";
    let as_flask_starts = "socket(type=SOCK_DGRAM)";
    for fixture in with_loopback() {
        for code in [threaded, non_blocking, in_a_child, as_flask_starts] {
            fixture.allows(&python(code));
        }
    }
}

#[test]
fn a_server_on_every_address_is_seen_by_no_outsider_and_no_other_command() {
    let Some(fixture) = with_loopback().pop() else { return };
    // A connection keeps this port ours, with nothing listening on it.
    let peer = TcpListener::bind("127.0.0.1:0").unwrap();
    let held = TcpStream::connect(peer.local_addr().unwrap()).unwrap();
    let address = held.local_addr().unwrap();
    let serve = format!("server = create_server(('0.0.0.0', {}))", address.port());
    let stay = "open('ready', 'w')\nwhile os.path.exists('ready'): time.sleep(0.01)";
    let ready = fixture.sandbox.project.join("ready");
    thread::scope(|scope| {
        let server = scope.spawn(|| fixture.allows(&python(&format!("{serve}\n{stay}"))));
        while !ready.exists() && !server.is_finished() {
            thread::sleep(TICK);
        }
        assert_eq!(TcpStream::connect(address).unwrap_err().kind(), ConnectionRefused);
        fixture.allows(&python(&serve));
        fs::remove_file(&ready).unwrap();
    });
}

#[test]
fn no_outside_port_is_reached() {
    for fixture in with_loopback().into_iter().chain(each_kernel(without_namespaces)) {
        for host in ["127.0.0.1", "::1"] {
            // Not every machine has IPv6.
            let Ok(tcp) = TcpListener::bind((host, 0)) else { continue };
            let udp = UdpSocket::bind((host, 0)).unwrap();
            let [tcp_port, udp_port] =
                [tcp.local_addr(), udp.local_addr()].map(|it| it.unwrap().port());
            let output =
                fixture.run(&python(&format!("create_connection(('{host}', {tcp_port}))")));
            let error = if fixture.sandbox.has_loopback() { "refused" } else { "not permitted" };
            assert!(output.text().contains(error), "{}", output.text());
            let processes = if host == "::1" { "AF_INET6" } else { "AF_INET" };
            let send =
                format!("socket({processes}, SOCK_DGRAM).sendto(b'x', ('{host}', {udp_port}))");
            fixture.run(&python(&send));

            tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
            assert_eq!(tcp.accept().unwrap_err().kind(), WouldBlock);
            assert_eq!(udp.recv(&mut [0]).unwrap_err().kind(), WouldBlock);
        }
    }
}

#[test]
fn no_outside_unix_socket_is_reached_whatever_the_network() {
    let others = [without_namespaces, Sandbox::with_network].into_iter().flat_map(each_kernel);
    for fixture in with_loopback().into_iter().chain(others) {
        let name = fixture.outside.path().to_str().unwrap();
        let streams = [
            UnixListener::bind(fixture.outside.path().join("stream")).unwrap(),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap(),
        ];
        let datagram = UnixDatagram::bind(fixture.outside.path().join("datagram")).unwrap();
        let attempts = format!(
            "for address in '../stream', '\\0{name}':
    for make in lambda: socket(AF_UNIX), lambda: socketpair()[0]:
        try: make().connect(address)
        except OSError: print(end='x')"
        );
        assert_eq!(fixture.allows(&python(&attempts)), "xxxx");
        for maker in ["socketpair(type=SOCK_DGRAM)[0]", "socket(AF_UNIX, SOCK_DGRAM)"] {
            fixture.refuses(&python(&format!("{maker}.sendto(b'x', '../datagram')")));
        }
        fixture
            .refuses(&python("os.symlink('../stream', 'link'); socket(AF_UNIX).connect('link')"));
        fixture.refuses("ln ../stream second-name");

        for stream in streams {
            stream.set_nonblocking(true).unwrap();
            assert_eq!(stream.accept().unwrap_err().kind(), WouldBlock);
        }
        datagram.set_nonblocking(true).unwrap();
        assert_eq!(datagram.recv(&mut [0]).unwrap_err().kind(), WouldBlock);
    }
}

#[test]
fn a_command_has_unix_sockets_of_its_own_where_landlock_restricts_them() {
    let forkserver = "import multiprocessing as m
with m.get_context('forkserver').Pool(1) as pool: assert pool.map(abs, [-1]) == [1]";
    for fixture in with_loopback() {
        match fixture.sandbox.backend {
            Ok(Backend { abi: 9.. }) => drop(fixture.allows(&python(forkserver))),
            _ => fixture.refuses(&python(forkserver)),
        }
    }
}

#[test]
fn no_unusual_socket_can_be_made() {
    for fixture in with_loopback().into_iter().chain(each_kernel(Sandbox::with_network)) {
        for kind in ["AF_NETLINK, SOCK_DGRAM", "AF_INET, SOCK_SEQPACKET", "proto=IPPROTO_SCTP"] {
            let output = fixture.run(&python(&format!("socket({kind})")));
            assert!(output.text().contains("not permitted"), "{kind}: {}", output.text());
        }
    }
}

#[test]
fn io_uring_is_no_way_round_the_filter() {
    let io_uring = "ctypes.CDLL(None, use_errno=True).syscall(425, 1, bytes(120))
print(ctypes.get_errno())";
    for fixture in Fixture::on_new_and_old_kernels() {
        assert_eq!(fixture.allows(&python(io_uring)), libc::ENOSYS.to_string());
    }
}

#[test]
fn without_a_namespace_there_are_no_sockets() {
    for fixture in each_kernel(without_namespaces) {
        assert!(!fixture.sandbox.has_loopback());
        fixture.refuses(&python("socket()"));
    }
}

#[test]
fn an_installer_has_the_network_and_no_more_files() {
    for fixture in each_kernel(Sandbox::with_network) {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        let [tcp_port, udp_port] =
            [tcp.local_addr(), udp.local_addr()].map(|it| it.unwrap().port());
        fixture.allows(&python(&format!(
            "create_connection(('localhost', {tcp_port}))
socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp_port}))"
        )));
        tcp.accept().unwrap();
        assert_eq!(udp.recv(&mut [0]).unwrap(), 1);
        fixture.allows("[ ! -e /etc/resolv.conf ] || cat /etc/resolv.conf");
        fixture.refuses("cat ../secret");
        fixture.refuses("touch ../new");
    }
}

#[test]
fn only_an_installer_gets_the_users_proxies_and_certificates() {
    const PROXY: &str = "http://proxy.invalid";
    if std::env::var("https_proxy").as_deref() != Ok(PROXY) {
        // Threads share their variables, so the test runs again in a process of its own.
        let home = TempDir::new().unwrap();
        for name in ["ca.pem", "secret"] {
            fs::write(home.path().join(name), "kept").unwrap();
        }
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap()])
            .envs([("https_proxy", PROXY), ("NPM_TOKEN", "hush")])
            .envs([("HOME", home.path()), ("SSL_CERT_DIR", home.path())])
            .env("PIP_CERT", home.path().join("ca.pem"))
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains(" 1 passed"), "{report}");
    }
    let fixture = Fixture::new(Limits::default());
    assert_eq!(fixture.allows("echo $https_proxy$PIP_CERT"), "");
    fixture.refuses(&format!("cat {}", std::env::var("PIP_CERT").unwrap()));
    let fixture = fixture.with(Sandbox::with_network);
    assert_eq!(fixture.allows("echo $https_proxy$NPM_TOKEN"), PROXY);
    assert_eq!(fixture.allows("cat $PIP_CERT"), "kept");
    fixture.refuses("cat $SSL_CERT_DIR/secret");
}
