// An Express server, with a router, middleware and JSON.
const express = require("express");

const orders = Array.from({ length: 300 }, (_, id) => ({ id, price: (id * 7919) % 1000 }));
const router = express.Router();

router.get("/:least", function listOrders(request, response) {
  const least = Number(request.params.least);
  response.json(orders.filter((order) => order.price >= least).sort((a, b) => a.price - b.price));
});
express().use(express.json()).use("/orders", router).listen(Number(process.argv[2]), "127.0.0.1");
// So that --cpu-prof writes its file.
process.on("SIGTERM", () => process.exit());
