(* Works in OCaml, in C with and without allocation, and in a blocking call: on two domains, and
   inside two effect handlers. With an argument it only waits for a child. *)
open Effect.Deep

let text = String.make 100000 'a'
let bytes = Bytes.create 100000
let zeros = open_in_bin "/dev/zero"
let stay () = ignore (Sys.opaque_identity 0)
let[@inline never] rec fibonacci n = if n < 2 then n else fibonacci (n - 1) + fibonacci (n - 2)
let[@inline never] computes () = ignore (Sys.opaque_identity (fibonacci 24)); stay ()
let[@inline never] copies () = for _ = 1 to 100 do Bytes.blit_string text 0 bytes 0 100000 done
let[@inline never] formats () = for i = 1 to 2000 do ignore (Sys.opaque_identity (string_of_int i)) done
let[@inline never] reads () = for _ = 1 to 20 do really_input zeros bytes 0 100000 done
let[@inline never] works () = computes (); copies (); formats (); reads (); stay ()
let[@inline never] waits () = ignore (Sys.command "sleep 0.3"); stay ()
let handled f = try_with f () { effc = (fun _ -> None) }

let[@inline never] outermost () =
  while Sys.time () < 1.0 do works (); handled (fun () -> handled works) done

let () =
  if Array.length Sys.argv > 1 then handled waits
  else
    let domain = Domain.spawn outermost in
    outermost ();
    Domain.join domain
