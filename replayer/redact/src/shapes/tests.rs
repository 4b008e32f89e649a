use super::*;

fn found(text: &str, kind: TextKind) -> Vec<&str> {
    let rules = Rules::new(Default::default()).unwrap();
    let all = Shapes::new(&rules).unwrap().find(&rules, text.as_bytes(), kind).into_iter();
    let secrets = all.filter(|found| found.claim.reach(&found.secret).is_some());
    let mut texts = Vec::from_iter(secrets.map(|found| &text[found.range]));
    texts.dedup();
    texts
}

/// Each text has its secret between `«` and `»`.
fn assert_found(kind: TextKind, texts: &[&str]) {
    let mut wrong = Vec::new();
    for marked in texts {
        let text = marked.replace(['«', '»'], "");
        let wanted = Vec::from_iter(marked.split(['«', '»']).skip(1).step_by(2));
        let found = found(&text, kind);
        if found != wanted {
            wrong.push(format!("{marked:?} gave {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_value_ends_where_its_syntax_says() {
    assert_found(
        TextKind::Value,
        &[
            "[db]\npassword = «sword fish»\nhost = db\n",
            "db:\n  password: «open sesame» # the old one\n  host: db\n",
            "db: {password: «swordfish», host: db}",
            r"'host=db\npassword=«a%0Ab»\n'",
            r#"'"PASSWORD=\\"«swordfish»\\""'"#,
            "password = «mOSUI9rd[GoPo8NvS»",
            "env DB_PASSWORD=«swordfish» migrate",
            r#""b'PASSWORD=«swordfish»\\nHOST=db'""#,
            "password: |\n  «swordfish»\nhost: db",
            "secrets:\n  db: «k3Jd9x2b»\n  zone: Europe/Berlin\n",
            "export DB_PASSWORD=«a(b&cd=e,f»\nDEBUG=1",
            "DB_PASSWORD=«swordfish» DEBUG=1 ./run",
            "cache:6380,password=«swordfish»,ssl=True",
            "host=db password=«swordfish» dbname=shop",
            "UID=app;PWD={«sword;}}fish»};Encrypt=yes",
            "Server=db;Password=«sword fish»;User Id=app",
            "password=«a%26b»&user=ann",
            "/x?api_key=«abc»&page=2",
            "user%5Bpassword%5D=«swordfish»&page=2",
            r#"{"user": "a", "password": "«b \" c»"}"#,
            r#"{"body": "{\"password\": \"«swordfish»\"}"}"#,
            r"['[db]\npassword = «swordfish»\nhost = db']",
            "['host=db password=«swordfish»', 'x']",
            "Login(user='ann', password=SecretStr('«k3Jd9x2b»'))",
            "GET /\r\nAuthorization: Basic «YTpi»\r\nHost: x",
            "Cookie: «zone=UTC; theme=dark»\r\nHost: x",
        ],
    );
}

#[test]
fn a_name_may_be_a_tag_a_label_or_a_neighbour() {
    assert_found(
        TextKind::Value,
        &[
            "<db><ns:password type='x'>«sword&amp;fish»</ns:password></db>",
            "<password><![CDATA[«a<b»]]></password>",
            r#"<add key="ApiKey" value="«swordfish»"/><add key="Zone" value="UTC"/>"#,
            r#"<property name="db.password">«swordfish»</property>"#,
            "<key>Password</key>\n<string>«swordfish»</string>",
            "- name: DB_PASSWORD\n  value: «swordfish»\n- name: ZONE\n  value: UTC",
            r#"[{"name": "DB_PASSWORD", "value": "«swordfish»"}]"#,
            "Content-Disposition: form-data; name=\"password\"\r\n\r\n«sword fish»\r\n--x",
            "define('DB_PASSWORD', '«swordfish»');",
            r#""b'machine db login app password «swordfish»'""#,
            "machine db login app password «swordfish»",
            "machine db\n  login app\n  password «swordfish»\n",
            "backup --password «swordfish» shop",
            "mysql -u app -p«swordfish» shop",
            "curl -u ann:«swordfish» https://shop.example",
            "CREATE USER app WITH PASSWORD '«it''s»'",
            "CREATE USER app IDENTIFIED WITH sha2 BY '«swordfish»'",
        ],
    );
}

#[test]
fn an_address_has_credentials_before_its_host() {
    assert_found(
        TextKind::Value,
        &[
            "postgres://app:«p@ss»@db/x",
            "smtp://ann@example.com:«swordfish»@mail.example:587",
            "postgresql://app:«ab/c?d#e»@db.example/shop?by=ann@example.com",
            "redis://:«swordfish»@cache",
            "https://«k3Jd9x2bQ7»@git.example/shop.git",
            "next=ftp%3A%2F%2Fapp%3A«swordfish»%40files",
            "app:«swordfish»@tcp(db:3306)/shop",
            "jdbc:oracle:thin:scott/«tiger»@db:1521",
            "https://files.example/report?sp=r&sig=«k3Jd9x2bQ7»&se=2030",
            "https://shop.example:8080/users/@ann",
            "git+https://git.example/shop.git@v1",
            "ssh://git@git.example:22/shop",
            "jdbc:sqlserver://db:1433;user=app;password=«k3Jd@9x2b»;encrypt=true",
        ],
    );
}

#[test]
fn a_token_may_follow_an_escape() {
    let text = format!(r"'db\n«{}{}»'", "AKIA", "Q7K3JD9X2BLM4NP8");
    assert_found(TextKind::Value, &[&text, &text.replace(r"\n", "%20")]);
}

#[test]
fn prose_code_and_templates_have_no_secrets() {
    let texts = [
        r#"url = f"postgres://{user}:{password}@db""#,
        r#"query = "password=" + word + "&x""#,
        r#"input("Password: ") + input("Again: ")"#,
        "connect(password=options.word)",
        "    password = os.environ['DB_PASSWORD']",
        "def login(password: str, token: Optional[str] = None):",
        r#"token = "+""#,
        r#"fields = ("password1", "password2")"#,
        "'task-runner-for-the-2nd-nightly-build'",
        "'password: too short'",
        "'Enter your login and password below'",
        "'usage: backup --password PASSWORD'",
        "'DB_PASSWORD=${DB_PASSWORD}'",
        "'UID={user};PWD={password};'",
        "'Basic authentication or Bearer authentication'",
    ];
    assert_found(TextKind::Value, &texts);
    assert_found(TextKind::Source, &texts);
}

#[test]
fn only_a_sources_strings_and_comments_are_values() {
    assert_found(
        TextKind::Source,
        &[
            "password = swordfish",
            "password: str = '«swordfish»'",
            "connect(password=b'''«sword\nfish»''')",
            "os.getenv('DB_PASSWORD', '«swordfish»')",
            "text = 'user = ann\\npassword = «swordfish»\\n'",
            "# password=«swordfish»",
            "api_key = f'{prefix}«k3Jd9x2b»'",
        ],
    );
    assert_found(TextKind::Constant, &["('API_KEY', 'debug')", "('x', 'password=«swordfish»')"]);
}

/// Each would take far longer if a reader went on to the end of the text for each clue.
#[test]
fn no_repeated_clue_takes_quadratic_time() {
    let units = "token=|(password=|password={|password='\\|secrets:\n |<password>|name='secret' |\
        sk-|-eyJ|a://b:|a:b@|Bearer |curl |-----BEGIN PRIVATE KEY-----|(token:\"a |password x";
    for unit in units.split('|') {
        let text = unit.repeat((512 << 10) / unit.len());
        let started = std::time::Instant::now();
        found(&text, TextKind::Value);
        assert!(started.elapsed().as_secs() < 10, "{unit}");
    }
}
