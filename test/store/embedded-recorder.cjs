// Preloaded into the embedded store's owner and its threads. It journals what they do to the files under DISK_ROOT.
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const { relative, resolve } = require("node:path");
const { serialize } = require("node:v8");

const { DISK_ROOT, DISK_JOURNAL } = process.env;
const real = { ...fs };
const journal = real.openSync(DISK_JOURNAL, "a");
/** The inode of each open file under the root. */
const inodes = new Map();
const inodeAt = (path) => real.lstatSync(path, { throwIfNoEntry: false })?.ino;
const inside = (path) => typeof path === "string" && !relative(DISK_ROOT, resolve(path)).startsWith("..");
const named = (path) => relative(DISK_ROOT, resolve(path));

function record(entry) {
  const bytes = serialize(entry);
  const length = Buffer.alloc(4);
  length.writeUInt32LE(bytes.length);
  real.writevSync(journal, [length, bytes]);
}

function recordCreation(path) {
  const stat = real.lstatSync(path);
  record({ type: "create", path: named(path), inode: stat.ino, folder: stat.isDirectory() });
}

/** Node's functions call each other, and only the outermost call counts. */
let busy = false;

function watch(name, applies, after) {
  fs[name] = (target, ...rest) => {
    if (busy || !applies(target)) return real[name](target, ...rest);
    busy = true;
    try {
      const existed = typeof target === "string" && inodeAt(target) !== undefined;
      const result = real[name](target, ...rest);
      after({ existed, result }, target, ...rest);
      return result;
    } finally {
      busy = false;
    }
  };
}

const isOpen = (descriptor) => inodes.has(descriptor);

watch("openSync", inside, ({ existed, result }, path) => {
  if (!existed) recordCreation(path);
  inodes.set(result, inodeAt(path));
});
watch("closeSync", isOpen, (_, descriptor) => inodes.delete(descriptor));
watch("mkdirSync", inside, ({ existed }, path) => existed || recordCreation(path));
watch("writeFileSync", inside, ({ existed }, path, content) => {
  if (existed) record({ type: "resize", inode: inodeAt(path), size: 0 });
  else recordCreation(path);
  if (content.length > 0) record({ type: "write", inode: inodeAt(path), at: 0, bytes: Buffer.from(content) });
});
watch("writeSync", isOpen, ({ result }, descriptor, content, offset, _length, at = 0) => {
  const bytes =
    typeof content === "string"
      ? Buffer.from(content)
      : Buffer.from(content.buffer, content.byteOffset + offset, result);
  record({ type: "write", inode: inodes.get(descriptor), at, bytes });
});
watch("truncateSync", inside, (_, path, size) => record({ type: "resize", inode: inodeAt(path), size }));
watch("ftruncateSync", isOpen, (_, descriptor, size = 0) =>
  record({ type: "resize", inode: inodes.get(descriptor), size }),
);
watch("renameSync", inside, (_, from, to) => record({ type: "rename", path: named(from), to: named(to) }));
for (const name of ["unlinkSync", "rmdirSync", "rmSync"]) {
  watch(name, inside, ({ existed }, path) => existed && record({ type: "remove", path: named(path) }));
}
for (const name of ["fsyncSync", "fdatasyncSync"]) {
  watch(name, isOpen, (_, descriptor) => record({ type: "sync", inode: inodes.get(descriptor) }));
  const sync = fs[name];
  fs[name] = (descriptor) => {
    if (!real.existsSync(`${DISK_JOURNAL}.failing`)) return sync(descriptor);
    real.unlinkSync(`${DISK_JOURNAL}.failing`);
    throw Object.assign(new Error("i/o error"), { code: "EIO" });
  };
}

const { open } = fs.promises;
fs.promises.open = async (path, ...rest) => {
  const file = await open(path, ...rest);
  const sync = file.sync.bind(file);
  if (inside(path)) file.sync = () => sync().then(() => record({ type: "sync", inode: inodeAt(path) }));
  return file;
};

syncBuiltinESMExports();
