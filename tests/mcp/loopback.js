// Loaded before the everything server, which would otherwise listen on every address. It prints the port.

import { Server } from 'node:net';

const { listen } = Server.prototype;

Server.prototype.listen = function (port, ready) {
  this.once('listening', () => console.log(`port ${this.address().port}`));
  return listen.call(this, Number(port), '127.0.0.1', ready);
};
