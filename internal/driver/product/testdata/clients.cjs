// Creates a sandbox, uploads a script, runs it and deletes the sandbox, through
// the maker's own client. It prints the exit code and the output.
const net = require("node:net");

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const { host } = args.flat()[0];
  if (host !== "127.0.0.1") {
    console.error(`refused a connection to ${host}`);
    process.exit(1);
  }
  return connect.apply(this, args);
};

const script = "echo uploaded $(uname -n); exit 3\n";

const clients = {
  async e2b() {
    const sandbox = await require("e2b").Sandbox.create();
    await sandbox.files.write("/tmp/new/script.sh", script);
    const result = await sandbox.commands.run("sh /tmp/new/script.sh").catch((error) => {
      if (error.exitCode === undefined) throw error;
      return error;
    });
    console.log(result.exitCode, result.stdout);
    if (!(await sandbox.kill())) throw new Error("the sandbox was not found");
  },
  async daytona() {
    const sandbox = await new (require("@daytonaio/sdk").Daytona)().create();
    await sandbox.fs.uploadFile(Buffer.from(script), "/tmp/new/script.sh");
    const result = await sandbox.process.executeCommand("sh /tmp/new/script.sh");
    console.log(result.exitCode, result.result);
    await sandbox.delete();
  },
};

clients[process.argv[2]]().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
