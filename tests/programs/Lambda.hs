-- Haskell workloads: Lambda NAME. Each prints a line and then runs until it is ended.
-- Everything is exported and kept out of line, so that it has a symbol.
module Main where

import Control.Concurrent
import Control.Monad
import Data.IORef
import Foreign (FunPtr)
import Foreign.C.Types
import GHC.Conc
import System.Environment
import System.IO

foreign import ccall unsafe "compute" computeUnsafely :: CLong -> IO CLong
foreign import ccall safe "compute" computeSafely :: CLong -> IO CLong
foreign import ccall unsafe "enter_kernel" enterUnsafely :: CLong -> IO CLong
foreign import ccall safe "enter_kernel" enterSafely :: CLong -> IO CLong
foreign import ccall safe "call_forever" callForever :: FunPtr (IO ()) -> IO ()
foreign import ccall safe "sleep" sleepSafely :: CUInt -> IO CUInt
foreign import ccall "wrapper" wrap :: IO () -> IO (FunPtr (IO ()))

{-# NOINLINE ping #-}
{-# NOINLINE pong #-}
ping, pong :: Int -> IO Int -> IO Int
ping 0 bottom = bottom
ping n bottom = do { r <- pong (n - 1) bottom; return $! r + 1 }
pong n bottom = do { r <- ping (n - 1) bottom; return $! r + 2 }

{-# NOINLINE count #-}
count :: IORef Int -> Int -> IO Int
count cell 0 = readIORef cell
count cell n = modifyIORef' cell (+ n) >> count cell (n - 1)

{-# NOINLINE opaque #-}
opaque :: a -> IO a
opaque = return

busy :: IO Int
busy = newIORef 0 >>= \cell -> forever (count cell 1000000)

announce :: IO ()
announce = myThreadId >>= print >> hFlush stdout

onCapability :: Int -> Int -> IO ThreadId
onCapability capability depth = forkOn capability $ do
  myThreadId >>= \me -> labelThread me ("worker " ++ show capability)
  void (ping depth (announce >> busy))

main :: IO ()
main = do
  [name] <- getArgs
  let under bottom = void (ping 6 (announce >> bottom))
  case name of
    "shallow" -> under busy
    "deep" -> void (ping 10000 (announce >> busy))
    "unsafe" -> under (forever (computeUnsafely 1000000))
    "safe" -> under (forever (computeSafely 1000000))
    "unsafe-kernel" -> under (forever (enterUnsafely 10000))
    "safe-kernel" -> under (forever (enterSafely 10000))
    "stuck" -> under (forever (computeSafely maxBound))
    "asleep" -> under (forever (sleepSafely 1000))
    "bignum" -> under (forever (opaque 3 >>= \b -> return $! (b :: Integer) ^ (3000000 :: Int)))
    "callback" -> do
      cell <- newIORef 0
      under (wrap (void (ping 2 (count cell 100000))) >>= callForever >> return 0)
    "garbage" -> under $ forever $ do
      kept <- opaque 300000 >>= \n -> opaque [1 .. n :: Int]
      return $! sum kept + length kept
    "switches" -> replicateM_ 2 (forkIO (forever yield)) >> under (forever yield)
    _ -> do
      _ <- onCapability 0 2
      threadDelay 200000
      _ <- onCapability 1 4
      forever (threadDelay 1000000)
