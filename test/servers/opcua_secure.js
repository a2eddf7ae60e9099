// An OPC UA server that demands security. opcua_secure.go starts it.
const fs = require("node:fs");
const [url, folder, namespace, modulePath] = process.argv.slice(2);
const ua = require(modulePath);

/** Adds the test's trusted client to the store, and leaves the verdict to node-opcua's own checks. */
class Certificates extends ua.OPCUACertificateManager {
  /** @param {Buffer} certificate @param {Function=} callback */
  checkCertificate(certificate, callback) {
    const file = `${folder}/client.der`;
    const trusting = fs.existsSync(file) ? this.trustCertificate(fs.readFileSync(file)) : Promise.resolve();
    const verdict = trusting.then(() => new Promise((resolve, reject) => {
      super.checkCertificate(certificate, (error, status) => (error ? reject(error) : resolve(status)));
    }));
    return callback ? void verdict.then((status) => callback(null, status), callback) : verdict;
  }
}

/** @returns {Promise<void>} */
async function serve() {
  const { hostname, port } = new URL(url);
  const server = new ua.OPCUAServer({
    host: hostname, hostname, port: Number(port),
    certificateFile: `${folder}/cert.pem`, privateKeyFile: `${folder}/key.pem`,
    serverInfo: { applicationUri: "urn:press:plc" },
    serverCertificateManager: new Certificates({ rootFolder: `${folder}/pki`, automaticallyAcceptUnknownCertificate: false }),
    securityModes: [ua.MessageSecurityMode.Sign, ua.MessageSecurityMode.SignAndEncrypt],
    allowAnonymous: false,
    userManager: { isValidUser: (user, password) => user === "operator" && password === "secret" },
  });
  await server.initialize();
  const space = server.engine.addressSpace;
  const own = space.registerNamespace(namespace);
  const press = own.addObject({ organizedBy: space.rootFolder.objects, browseName: "Press" });
  for (const [browseName, value, dataType] of [["Pressure", 180, "Double"], ["Count", 0, "Int16"]]) {
    own.addVariable({ componentOf: press, nodeId: `s=${browseName}`, browseName, dataType }).setValueFromSource({ dataType, value });
  }
  const archive = { dataType: "ByteString", arrayType: ua.VariantArrayType.Array, value: Array(40).fill(Buffer.alloc(1 << 19)) };
  own.addVariable({ componentOf: press, browseName: "Archive", dataType: "ByteString", valueRank: 1 }).setValueFromSource(archive);
  await server.start();
}

serve();
