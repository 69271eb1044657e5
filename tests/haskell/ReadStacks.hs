{-# LANGUAGE BangPatterns #-}

-- | Decodes dialect B stack samples with the ghc-events library, as upstream's tools do: in file
-- order, with one list of pending chunks. "print FILE" writes a line for each sample, and
-- "count FILE" only the totals, for the benchmark.
module Main (main) where

import Control.Monad (replicateM, when)
import Data.Binary.Get hiding (Done)
import qualified Data.ByteString as B
import qualified Data.ByteString.Lazy as L
import qualified Data.IntMap.Strict as M
import Data.List (intercalate)
import qualified Data.Text as T
import Data.Text.Encoding (decodeUtf8)
import GHC.RTS.Events
import GHC.RTS.Events.Incremental
import System.Environment (getArgs)
import System.IO

data Frame = Ipe !Int | Named !T.Text | Located !T.Text !Place

data Place = Place !T.Text !Int !Int

data State = State
  { strings :: !(M.IntMap T.Text)
  , places :: !(M.IntMap Place)
  , pending :: ![Frame]
  , samples :: !Int
  , frames :: !Int
  , latest :: !Timestamp
  }

word64, word32, word16 :: Get Int
word64 = fromIntegral <$> getWord64be
word32 = fromIntegral <$> getWord32be
word16 = fromIntegral <$> getWord16be

frame :: State -> Get Frame
frame state = do
  kind <- getWord8
  let name = (strings state M.!) <$> word64
  !result <- case kind of
    1 -> Ipe <$> word64
    2 -> Named <$> name
    _ -> Located <$> name <*> ((places state M.!) <$> word64)
  pure result

-- | The new state, and the thread and frames (leaf first) of a sample that is complete.
message :: State -> Get (State, Maybe (Int, [Frame]))
message state = do
  tag <- word16
  case tag of
    0xFFCC -> do
      (key, size) <- (,) <$> word64 <*> word16
      text <- decodeUtf8 . L.toStrict <$> getRemainingLazyByteString
      when (T.length text /= size) $ fail "a string's length must count code points"
      pure (state {strings = M.insert key text (strings state)}, Nothing)
    0xFFCD -> do
      (key, line, column, file) <- (,,,) <$> word64 <*> word32 <*> word32 <*> word64
      let place = Place (strings state M.! file) line column
      pure (state {places = M.insert key place (places state)}, Nothing)
    _ -> do
      thread <- word32 *> word32
      chunk <- word16 >>= \count -> replicateM count (frame state)
      let stack = reverse chunk ++ pending state
          counted = state {samples = samples state + 1, frames = frames state + length stack}
      pure $
        if tag == 0xFFCB
          then (state {pending = stack}, Nothing)
          else (counted {pending = []}, Just (thread, stack))

render :: Frame -> String
render (Ipe key) = show key
render (Named name) = T.unpack name
render (Located name (Place file line column)) =
  intercalate "|" [T.unpack name, T.unpack file, show line, show column]

step :: Bool -> State -> Event -> IO State
step prints !state event = do
  when (prints && evTime event < latest state) $ fail "time must never decrease"
  case evSpec event of
    UserBinaryMessage bytes -> do
      let (next, sample) = runGet (message state) (L.fromStrict bytes)
      when prints $ mapM_ (\(thread, stack) -> row (show thread : map render stack)) sample
      pure $! next {latest = evTime event}
    WallClockTime _ seconds _ | prints -> state <$ row ["clock", show seconds]
    UnknownEvent _ | prints -> fail "every event must be of a known type"
    _ -> pure state
  where
    row = putStrLn . intercalate "\t"

main :: IO ()
main = do
  [mode, path] <- getArgs
  hSetEncoding stdout utf8
  input <- openBinaryFile path ReadMode
  let loop !state (Produce event next) = step (mode == "print") state event >>= (`loop` next)
      loop state (Consume feed) = do
        bytes <- B.hGetSome input 65536
        if B.null bytes then pure state else loop state (feed bytes)
      loop state (Done _) = pure state
      loop _ (Error _ reason) = fail reason
  final <- loop (State M.empty M.empty [] 0 0 0) decodeEventLog
  putStrLn $ intercalate "\t" ["total", show (samples final), show (frames final)]
