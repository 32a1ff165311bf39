//! The client against servers on loopback.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use terrane_environment::Environment;
use tiny_http::{Header, Response, Server};

use crate::*;

type Answer = (u16, Vec<(&'static str, String)>, String);

/// Gives the server's URL.
fn serve(mut answer: impl FnMut(&tiny_http::Request) -> Answer + Send + 'static) -> String {
    let server = Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let (status, headers, body) = answer(&request);
            let mut response = Response::from_string(body).with_status_code(status);
            for (name, value) in headers {
                response.add_header(Header::from_bytes(name, value).unwrap());
            }
            request.respond(response).unwrap();
        }
    });
    url
}

fn header(request: &tiny_http::Request, name: &'static str) -> String {
    request.headers().iter().filter(|it| it.field.equiv(name)).map(|it| it.value.as_str()).collect()
}

fn client(environment: &Environment) -> Client {
    let retry = Retry { retries: 2, first_wait: Duration::ZERO, longest_wait: Duration::ZERO };
    Client::new(environment, Options { retry, redirects: Redirects::Always, ..Options::default() })
}

fn send(method: Method, url: &str) -> Result<Reply> {
    client(&Environment::default()).send(&Request::parse(method, url).unwrap())
}

#[test]
fn a_path_goes_out_as_it_was_written() {
    let url = serve(|request| (200, vec![], request.url().to_owned()));
    assert_eq!(
        send(Method::GET, &format!("{url}/a/.././/b c?d=/../")).unwrap().text(),
        "/a/.././/b%20c?d=/../"
    );
    let request = Request::parse(Method::GET, &url).unwrap().below("bucket").below("a/../b");
    assert_eq!((request.path(), request.resolved().unwrap().path()), ("/bucket/a/../b", "/bucket/b"));
}

#[test]
fn a_passing_fault_is_told_by_its_code_and_not_by_its_words() {
    let mut bodies = ["<Error><Code>Throttling</Code></Error>", "Throttling"].into_iter();
    let url = serve(move |_| (400, vec![], bodies.next().unwrap().to_owned()));
    let reply = send(Method::GET, &url).unwrap();
    assert_eq!((reply.text().as_str(), reply.is_repeat), ("Throttling", true));
}

#[test]
fn an_error_shows_neither_password_nor_query() {
    let url = serve(|_| (503, vec![], String::new()));
    let error = send(Method::GET, &format!("{}/p?secret", url.replace("//", "//me:secret@"))).err();
    assert_eq!(error, Some(Error::Transient(format!("GET {url}/p failed with status 503."))));
}

#[test]
fn a_redirect_neither_takes_credentials_elsewhere_nor_turns_a_write_into_a_read() {
    let elsewhere = serve(|request| (200, vec![], header(request, "authorization")));
    let url = serve(move |_| (302, vec![("location", elsewhere.clone())], String::new()));
    let reply = client(&Environment::default()).send(&Request::parse(Method::GET, &url).unwrap().bearer("t"));
    assert_eq!(reply.map(|reply| (reply.status, reply.text())), Ok((200, String::new())));
    assert_eq!(send(Method::POST, &url).unwrap().status, 302);
}

#[test]
fn a_proxy_is_told_the_server_and_its_own_login() {
    let proxy = serve(|it| (200, vec![], format!("{} {}", it.url(), header(it, "proxy-authorization"))));
    let environment = Environment::default().with_variable("HTTP_PROXY", proxy.replace("//", "//a:b%40@"));
    // Taken for another machine, though it leads to loopback.
    let url = proxy.replace("127.0.0.1", "0.0.0.0") + "/x/../y";
    let reply = client(&environment).send(&Request::parse(Method::GET, &url).unwrap()).unwrap();
    assert_eq!(reply.text(), format!("{url} {}", basic_authorization("a", "b@")));
}

#[test]
fn a_refused_signature_is_made_again_by_the_servers_clock() {
    let url = serve(|request| {
        let now = Timestamp::now() - SignedDuration::from_hours(1);
        let signed: Timestamp = header(request, "signed-at").parse().unwrap();
        let status = if now.duration_since(signed).abs().as_mins() < 5 { 200 } else { 403 };
        (status, vec![("date", now.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string())], String::new())
    });
    let sign =
        |now: Timestamp| Ok(Request::parse(Method::HEAD, &url).unwrap().header("signed-at", now.to_string()));
    assert_eq!(client(&Environment::default()).send_signed(sign, None).unwrap().status, 200);
}
