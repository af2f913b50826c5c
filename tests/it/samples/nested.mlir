// A condition in a loop in a loop.
func.func @main(%limit: tensor<1xi32>) -> tensor<1xi32> {
  %zero = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %one = "tosa.const"() {values = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %all:2 = tosa.while_loop (%outer = %zero, %count = %zero) : (tensor<1xi32>, tensor<1xi32>) -> (tensor<1xi32>, tensor<1xi32>) {
    %more = tosa.greater %limit, %outer : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
    tosa.yield %more : tensor<1xi1>
  } do {
  ^bb0(%outer: tensor<1xi32>, %count: tensor<1xi32>):
    %row:2 = tosa.while_loop (%inner = %zero, %so_far = %count) : (tensor<1xi32>, tensor<1xi32>) -> (tensor<1xi32>, tensor<1xi32>) {
      %more = tosa.greater %outer, %inner : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
      tosa.yield %more : tensor<1xi1>
    } do {
    ^bb0(%inner: tensor<1xi32>, %so_far: tensor<1xi32>):
      %counted = tosa.add %so_far, %one : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
      %is_one = tosa.equal %inner, %one : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
      %chosen = tosa.cond_if %is_one : tensor<1xi1> -> tensor<1xi32> {
        %doubled = tosa.add %counted, %counted : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
        tosa.yield %doubled : tensor<1xi32>
      } else {
        tosa.yield %counted : tensor<1xi32>
      }
      %next = tosa.add %inner, %one : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
      tosa.yield %next, %chosen : tensor<1xi32>, tensor<1xi32>
    }
    %next = tosa.add %outer, %one : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
    tosa.yield %next, %row#1 : tensor<1xi32>, tensor<1xi32>
  }
  return %all#1 : tensor<1xi32>
}
