// Makes the calls on its input to one driver, and answers each with a line of JSON.
//
//     driver_console FOLDER DRIVER
//     inventory | attach DEVICE SYSTEM | detach DEVICE SYSTEM | commit | abort

#include <iostream>

#include "cluster/drivers/drivers.hpp"
#include "cluster/http/document.hpp"

using namespace perdure;
using namespace perdure::fabric;

namespace {

Result<http::Document> obey(Driver& driver, const std::string& word) {
  http::Document answer = http::Document::object();
  if (word == "inventory") {
    PERDURE_ASSIGN(const Inventory inventory, driver.inventory());
    for (const Device& device : inventory.devices) {
      answer[device.id] = {
          {"kind", device.kind}, {"holder", device.holder}, {"zones", device.zones}};
    }
  } else if (word == "commit" || word == "abort") {
    PERDURE_TRY(word == "commit" ? driver.commit() : driver.abort());
  } else {
    Change change{word == "attach" ? Change::Action::attach : Change::Action::detach};
    std::cin >> change.subject >> change.object;
    PERDURE_TRY(driver.stage(change));
  }
  return answer;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto ledger = Ledger::open(std::string(argv[1]) + "/fabric.db");
  const auto nothing = [](const Names&) -> Result<Names> { return Error{ErrorKind::not_found}; };
  const auto fabric = make_fabric(argv[2], {argv[1], ledger->get(), nothing});
  for (std::string word; std::cin >> word;) {
    const Result<http::Document> answer =
        fabric.ok() ? obey(*fabric->driver, word) : fabric.error();
    std::cout << (answer.ok() ? *answer : http::Document{{"error", answer.error().message}})
              << std::endl;
  }
}
