// What MLIR's C API lacks. shim.rs declares these functions.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Transforms/Passes.h"

extern "C" MlirModule meliorTosaParseUnverified(MlirContext context, MlirStringRef source) {
  mlir::ParserConfig config(unwrap(context), /*verifyAfterParse=*/false);
  return wrap(mlir::parseSourceString<mlir::ModuleOp>(unwrap(source), config).release());
}

extern "C" bool meliorTosaResourceBytes(MlirAttribute attribute, MlirStringRef *bytes) {
  auto resource = llvm::dyn_cast<mlir::DenseResourceElementsAttr>(unwrap(attribute));
  const mlir::AsmResourceBlob *blob = resource ? resource.getRawHandle().getBlob() : nullptr;
  if (blob)
    *bytes = {blob->getData().data(), blob->getData().size()};
  return blob != nullptr;
}

extern "C" MlirOperation meliorTosaPreviousInBlock(MlirOperation operation) {
  return wrap(unwrap(operation)->getPrevNode());
}

extern "C" void meliorTosaRegisterOwnPasses() {
  mlir::tosa::registerTosaAttachTarget();
  mlir::tosa::registerTosaValidation();
  mlir::registerCSE();
  mlir::registerInliner();
  mlir::registerSymbolDCE();
}

extern "C" void meliorTosaAllowInlining(MlirContext context) {
  mlir::DialectRegistry registry;
  mlir::func::registerInlinerExtension(registry);
  unwrap(context)->appendDialectRegistry(registry);
}
