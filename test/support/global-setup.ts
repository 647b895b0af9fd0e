export default function setup() {
  process.env.TEST_DATABASE_URL ??= "postgres://postgres@127.0.0.1:5544/postgres";
}
