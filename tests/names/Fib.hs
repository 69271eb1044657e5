module Main (main, fib) where

import System.Environment (getArgs)

{-# NOINLINE fib #-}
fib :: Int -> Int
fib n = if n < 2 then n else fib (n - 1) + fib (n - 2)

{-# NOINLINE private #-}
private :: Int -> Int
private n = if n < 3 then fib n else private (n - 1) * private (n - 3) + fib (n - 2)

main :: IO ()
main = getArgs >>= mapM_ (print . private . length)
